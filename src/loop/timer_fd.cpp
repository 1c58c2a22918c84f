#include <tickwheel/loop/timer_fd.hpp>

#include <tickwheel/core/detail/scope_exit.hpp>
#include <tickwheel/core/detail/wheel_access.hpp>

#include "alarm.hpp"

namespace tickwheel {

TimerFd::TimerFd(Wheel& wheel)
    : wheel_(wheel), alarm_(std::make_unique<detail::Alarm>(wheel.clock())) {
  alarm_->ring_by(next_wakeup());
  wheel_.on_wakeup_change([this] { alarm_->ring_by(next_wakeup()); });
}

TimerFd::~TimerFd() { wheel_.on_wakeup_change(nullptr); }

int TimerFd::fd() const noexcept { return alarm_->fd(); }

std::size_t TimerFd::advance(std::size_t budget) {
  const detail::ScopeExit set_alarm{[this] {
    const TimePoint now = alarm_->now();
    alarm_->ring_again_by(detail::WheelAccess::has_spare_memory(wheel_) ? now : next_wakeup(), now);
  }};
  return wheel_.advance(budget);
}

TimePoint TimerFd::next_wakeup() const noexcept {
  return wheel_.next_wakeup().value_or(detail::Alarm::never);
}

}  // namespace tickwheel
