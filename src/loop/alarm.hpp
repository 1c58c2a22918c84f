#pragma once

#include <tickwheel/adapters/detail/alarm_fd.hpp>
#include <tickwheel/tickwheel.hpp>

namespace tickwheel::detail {

/// An `AlarmFd` that has a descriptor, and can read its own clock.
class Alarm : public AlarmFd {
 public:
  /// `clock` is `CLOCK_MONOTONIC` or `CLOCK_BOOTTIME`.
  explicit Alarm(clockid_t clock);

  [[nodiscard]] TimePoint now() const noexcept { return read_clock_(); }

 private:
  TimePoint (*read_clock_)();
};

}  // namespace tickwheel::detail
