#pragma once

#include <tickwheel/tickwheel.hpp>

#include "file_descriptor.hpp"

namespace tickwheel::detail {

/// A timerfd that rings at absolute times. Setting one costs up to microseconds, so it is only ever
/// brought forward, or set anew once it has rung: ringing for nothing now and then is cheaper than
/// following every timer that is cancelled or postponed.
class Alarm {
 public:
  static constexpr TimePoint never = TimePoint::max();

  /// Throws `std::invalid_argument` unless the kernel keeps `clock`.
  explicit Alarm(const Clock& clock);

  [[nodiscard]] int fd() const noexcept { return timer_.get(); }

  /// A reading of its clock.
  [[nodiscard]] TimePoint now() const noexcept { return read_clock_(); }

  /// Leaves the descriptor readable from `when` at the latest.
  void ring_by(TimePoint when) {
    if (when < set_for_) {
      set(when);
    }
  }

  /// As `ring_by`, but first silences an alarm that has rung by `now`.
  void ring_again_by(TimePoint when, TimePoint now) {
    if (when < set_for_ || set_for_ <= now) {
      set(when);
    }
  }

 private:
  void set(TimePoint when);

  FileDescriptor timer_;
  TimePoint (*read_clock_)() = steady_time;
  TimePoint set_for_ = never;
};

}  // namespace tickwheel::detail
