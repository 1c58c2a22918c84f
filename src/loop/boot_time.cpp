#include <tickwheel/loop/boot_time.hpp>

#include <ctime>

namespace tickwheel {

TimePoint boot_time() noexcept {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return TimePoint{std::chrono::seconds{now.tv_sec} + Duration{now.tv_nsec}};
}

}  // namespace tickwheel
