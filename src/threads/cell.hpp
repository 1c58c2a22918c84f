#pragma once

#include <tickwheel/threads/executor.hpp>
#include <tickwheel/tickwheel.hpp>

#include <atomic>
#include <cstdint>
#include <memory>

#include "state.hpp"

namespace tickwheel::detail {

class TimerTable;

/// The place of one shared timer after another. It stays where it is for as long as its table
/// lives, so a stale id can always be checked against it.
///
/// Every access to `state` is sequentially consistent, and each change is a read-modify-write. That
/// is the partner of every relaxed access to the other fields: they are written before a change of
/// `state`, and read after that change has been seen.
struct Cell {
  static constexpr std::uint32_t none = UINT32_MAX;

  Cell(TimerTable& table, std::uint32_t position, State::Bits generation);

  /// Replaces the state with `change(state)`, and returns the one replaced. If that is no change,
  /// nothing is written.
  template <class Change>
  TICKWHEEL_INLINE State update(Change change) noexcept {
    State before = state.load();
    for (;;) {
      const State after = change(before);
      if (after == before || state.compare_exchange_weak(before, after)) [[likely]] {
        return before;
      }
    }
  }

  std::atomic<State> state;
  /// Written by the thread that schedules, and later by the holder.
  std::atomic<TimePoint> deadline{};
  /// When it was scheduled: by the count of its thread, and by the count of its table's batches.
  std::atomic<std::uint64_t> sequence{0};
  std::atomic<std::uint64_t> batch{0};
  /// Atomic because a thread that loses the race for a free cell may still read it.
  std::atomic<std::uint32_t> next_free{none};
  const std::uint32_t index;
  /// Belongs to the thread that set `queued`, and from its push on to the wheel's thread.
  Cell* next_queued = nullptr;

  // Written while vacant; emptied by the thread that ends the timer.
  Callback callback;
  std::uint32_t home_shard = 0;
  Missed missed = Missed::skip;
  Duration period{};
  std::shared_ptr<const Executor> executor;

  /// Belongs to whoever has the wheel.
  Timer timer;
};

static_assert(std::atomic<State>::is_always_lock_free &&
              std::atomic<TimePoint>::is_always_lock_free);

}  // namespace tickwheel::detail
