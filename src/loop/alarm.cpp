#include "alarm.hpp"

#include <tickwheel/loop/boot_time.hpp>

#include "file_descriptor.hpp"

namespace tickwheel::detail {

Alarm::Alarm(clockid_t clock)
    : AlarmFd(clock), read_clock_(clock == CLOCK_BOOTTIME ? boot_time : steady_time) {
  check_call(fd(), "tickwheel: timerfd_create");
}

}  // namespace tickwheel::detail
