#include <tickwheel/loop/boot_time.hpp>

#include <cerrno>
#include <ctime>
#include <utility>

#include "boot_time.hpp"

namespace tickwheel {
namespace {

// A program and its plugins may each have their own address for `boot_time`, and until the machine
// is first suspended its readings are those of `steady_time`. So it is asked who it is, through the
// one variable that all copies share. No error has either value.
constexpr int errno_asks_which_clock = -0x7477'0001;
constexpr int errno_says_boot_time = -0x7477'0002;

}  // namespace

TimePoint boot_time() noexcept {
  const bool asked = errno == errno_asks_which_clock;
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  if (asked) {
    errno = errno_says_boot_time;
  }
  return TimePoint{std::chrono::seconds{now.tv_sec} + Duration{now.tv_nsec}};
}

bool detail::reads_boot_time(const Wheel& wheel) {
  const TimePoint before = boot_time();
  errno = errno_asks_which_clock;
  const TimePoint reading = wheel.now();
  const bool answered = std::exchange(errno, 0) == errno_says_boot_time;
  return answered && before <= reading && reading <= boot_time();  // not one derived from it
}

}  // namespace tickwheel
