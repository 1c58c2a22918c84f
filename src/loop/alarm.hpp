#pragma once

#include <tickwheel/adapters/detail/alarm_fd.hpp>
#include <tickwheel/tickwheel.hpp>

namespace tickwheel::detail {

/// A timerfd on a wheel's clock. Setting one costs up to microseconds, so it is only ever brought
/// forward, or set anew once it has rung: ringing for nothing now and then is cheaper than
/// following every timer that is cancelled or postponed.
class Alarm {
 public:
  static constexpr TimePoint never = AlarmFd::never;

  /// `clock` is `CLOCK_MONOTONIC` or `CLOCK_BOOTTIME`.
  explicit Alarm(clockid_t clock);

  [[nodiscard]] int fd() const noexcept { return timer_.fd(); }
  [[nodiscard]] bool inherited() const noexcept { return timer_.inherited(); }

  /// A reading of its clock.
  [[nodiscard]] TimePoint now() const noexcept { return read_clock_(); }

  /// Silences an alarm that has rung by `now`, and leaves the descriptor readable from `when` at
  /// the latest.
  void ring_by(TimePoint when, TimePoint now) noexcept {
    if (when < set_for_ || set_for_ <= now) {
      timer_.set(when);
      set_for_ = when;
    }
  }

  /// From any thread. It rings until `answer` and the `ring_by` after that.
  void ring_now() noexcept { timer_.ring(); }

  void answer() noexcept {
    if (timer_.answer()) {
      set_for_ = TimePoint::min();
    }
  }

 private:
  TimePoint (*read_clock_)();
  AlarmFd timer_;
  TimePoint set_for_ = never;
};

}  // namespace tickwheel::detail
