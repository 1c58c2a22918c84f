#include "alarm.hpp"

#include <tickwheel/loop/boot_time.hpp>

#include <sys/timerfd.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>

namespace tickwheel::detail {

Alarm::Alarm(const Clock& clock) {
  clockid_t kernel_clock = CLOCK_MONOTONIC;
  if (clock == Clock{boot_time}) {
    kernel_clock = CLOCK_BOOTTIME;
    read_clock_ = boot_time;
  } else if (clock != Clock{steady_time}) {
    throw std::invalid_argument(
        "tickwheel: a timerfd can follow steady_time or boot_time, not manual time or a custom "
        "clock");
  }
  timer_.reset(check_call(timerfd_create(kernel_clock, TFD_NONBLOCK | TFD_CLOEXEC),
                          "tickwheel: timerfd_create"));
}

// Setting a timerfd also forgets that it has expired, so it never needs to be read.
void Alarm::set(TimePoint when) {
  itimerspec setting{};  // all zero disarms
  if (when != never) {
    const Duration since_epoch = std::max(when.time_since_epoch(), Duration{1});
    const auto seconds = std::chrono::floor<std::chrono::seconds>(since_epoch);
    setting.it_value.tv_sec = seconds.count();
    setting.it_value.tv_nsec = (since_epoch - seconds).count();
  }
  check_call(timerfd_settime(fd(), TFD_TIMER_ABSTIME, &setting, nullptr),
             "tickwheel: timerfd_settime");
  set_for_ = when;
}

}  // namespace tickwheel::detail
