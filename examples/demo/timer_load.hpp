#pragma once

#include <cstddef>
#include <vector>

#include <tickwheel/tickwheel.hpp>

#include "demo/lateness.hpp"
#include "demo/plan.hpp"

namespace demo {

struct TimerResults {
  std::size_t fired = 0;
  std::size_t early = 0;
  std::size_t repeated = 0;
  std::size_t lost = 0;
  Lateness lateness{};
};

/// The timers that run beside the connections, due at random in the last three quarters of the
/// plan. Each callback reads the clock itself and compares it with a deadline kept outside the
/// wheel. The wheel must not advance once this is gone.
class TimerLoad {
 public:
  TimerLoad(tickwheel::Wheel& wheel, const Plan& plan);
  TimerLoad(const TimerLoad&) = delete;
  TimerLoad& operator=(const TimerLoad&) = delete;

  [[nodiscard]] std::size_t fired() const noexcept { return lateness_.size(); }
  [[nodiscard]] std::size_t waiting() const noexcept { return deadlines_.size() - fired(); }

  /// Counts those still waiting as lost.
  [[nodiscard]] TimerResults results();

 private:
  void on_fired(std::size_t index);

  std::vector<TimePoint> deadlines_;
  std::vector<bool> has_fired_;
  std::vector<Duration> lateness_;
  std::size_t early_ = 0;
  std::size_t repeated_ = 0;
};

}  // namespace demo
