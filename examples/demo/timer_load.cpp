#include "demo/timer_load.hpp"

#include <random>

namespace demo {

TimerLoad::TimerLoad(tickwheel::Wheel& wheel, const Plan& plan)
    : deadlines_(plan.timers), has_fired_(plan.timers) {
  lateness_.reserve(plan.timers);
  std::mt19937_64 random{1};
  std::uniform_int_distribution<Duration::rep> delays{plan.length.count() / 4, plan.length.count()};
  for (std::size_t index = 0; index < plan.timers; ++index) {
    const Duration delay{delays(random)};
    deadlines_[index] = Clock::now() + delay;
    wheel.schedule_after(delay, [this, index] { on_fired(index); });
  }
}

void TimerLoad::on_fired(std::size_t index) {
  const TimePoint now = Clock::now();
  if (has_fired_[index]) {
    ++repeated_;
    return;
  }
  has_fired_[index] = true;
  lateness_.push_back(now - deadlines_[index]);
  if (now < deadlines_[index]) {
    ++early_;
  }
}

TimerResults TimerLoad::results() {
  return {.fired = fired(),
          .early = early_,
          .repeated = repeated_,
          .lost = waiting(),
          .lateness = summarize(lateness_)};
}

}  // namespace demo
