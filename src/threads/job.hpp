#pragma once

#include <tickwheel/threads/executor.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "timer_table.hpp"

namespace tickwheel::detail {

/// Counts the jobs that a full executor has taken and not started, to tell when it has room.
struct Gauge {
  static constexpr std::size_t never = SIZE_MAX;

  std::atomic<std::size_t> jobs{0};
  /// The job that takes the count down to this sets `room`, and wakes the host.
  std::atomic<std::size_t> low_mark{never};
  std::atomic<bool> room{false};
};

/// Gives `executor` a job that redeems `ticket`: when it is called or, with a refusal, when it is
/// destroyed uncalled. False, and no effect, if the executor is full. `gauge` may be null.
[[nodiscard]] bool hand_over(TimerTable& table, TimerTable::Ticket ticket, const Executor& executor,
                             const std::shared_ptr<Gauge>& gauge) noexcept;

}  // namespace tickwheel::detail
