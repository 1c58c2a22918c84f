#pragma once

#include <tickwheel/core/callback.hpp>
#include <tickwheel/core/timer.hpp>
#include <tickwheel/core/wheel.hpp>
#include <tickwheel/patterns/detail/required.hpp>
#include <tickwheel/patterns/detail/wall_watch.hpp>

#include <chrono>
#include <functional>
#include <optional>
#include <utility>

namespace tickwheel {

/// The wall time as the timers of this wheel see it: `system_clock::now()`, unless one of the two
/// functions below was called. In manual time it starts from there, and moves only with the wheel.
[[nodiscard]] inline WallTime wall_time(Wheel& wheel) {
  return detail::WallWatch::of(wheel).read();
}

/// For tests: this wheel's wall clock shows `time`, and from there moves with the wheel's own
/// clock. To timers that are scheduled it is a step, which they notice at once.
template <class Unit>
void set_wall_time(Wheel& wheel, std::chrono::sys_time<Unit> time) {
  detail::WallWatch::of(wheel).set(detail::to_wall_time(time));
}

/// Makes this wheel read the wall time from `clock`, which may drift and step, but must not throw
/// or change the wheel. Throws `std::invalid_argument` for an empty callable.
inline void set_wall_clock(Wheel& wheel, std::function<WallTime()> clock) {
  detail::WallWatch::of(wheel).follow(detail::required(std::move(clock)));
}

/// A `Timer` for a time on the wall clock. It never runs before the clock shows that time, and
/// notices a step of the clock or a suspend within a second and a tick. It has a Timer's rules for
/// threads, callbacks and outliving the wheel.
class WallTimer {
 public:
  /// Post: not scheduled. Throws `std::invalid_argument` for an empty callable.
  WallTimer(Wheel& wheel, Callback function) : WallTimer{wheel, std::move(function), Callback{}} {}

  /// The same, and then `start_at(time)`.
  template <class Unit>
  WallTimer(Wheel& wheel, std::chrono::sys_time<Unit> time, Callback function)
      : WallTimer{wheel, std::move(function)} {
    start_at(time);
  }

  /// Schedules one run, in place of any that was scheduled. A time in the past runs at the next
  /// tick, and one beyond WallTime's range never. May throw `std::bad_alloc`, and then changes
  /// nothing.
  template <class Unit>
  void start_at(std::chrono::sys_time<Unit> time) {
    entry_.start(detail::to_wall_time(time));
  }

  /// True: it was scheduled, and will not run.
  bool cancel() noexcept {
    entry_.leave();
    return timer_.cancel();
  }

  /// Inside its callback it is not scheduled.
  [[nodiscard]] bool scheduled() const noexcept { return timer_.scheduled(); }

  /// The wall time that it waits for; empty if not scheduled.
  [[nodiscard]] std::optional<WallTime> deadline() const noexcept {
    return scheduled() ? std::optional{entry_.time()} : std::nullopt;
  }

 private:
  friend class CronTimer;

  WallTimer(Wheel& wheel, Callback function, Callback on_step_back)
      : entry_{wheel, timer_, std::move(on_step_back)},
        timer_{wheel, [this, run = detail::required(std::move(function))]() mutable {
                 if (entry_.finish()) {
                   run();
                 }
               }} {}

  detail::WallWatch::Entry entry_;  // It goes last: a capture's destructor may start the timer.
  Timer timer_;
};

}  // namespace tickwheel
