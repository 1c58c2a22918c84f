#pragma once

#include <tickwheel/adapters/options.hpp>
#include <tickwheel/core/detail/error.hpp>
#include <tickwheel/core/detail/scope_exit.hpp>
#include <tickwheel/core/detail/wheel_access.hpp>
#include <tickwheel/tickwheel.hpp>

#include <algorithm>
#include <chrono>
#include <exception>
#include <optional>
#include <stdexcept>
#include <utility>

namespace tickwheel::detail {

/// A wheel, and the time at which its host must advance it: the alarm. The host's timer only says
/// when to look. What is due is decided by the wheel's own clock, so a host that wakes early costs
/// a wake-up and runs nothing early.
///
/// A driver outlives its adapter for as long as the host may still call it.
class Driver {
 public:
  explicit Driver(AdapterOptions options)
      : wheel_{{.resolution = options.resolution}}, options_{std::move(options)} {
    if (options_.timer_budget == 0) {
      fail<std::invalid_argument>("tickwheel: the timer budget must be positive");
    }
    wheel_.on_wakeup_change([this]() noexcept { update_alarm(); });
  }

  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  [[nodiscard]] Wheel& wheel() noexcept { return wheel_; }
  [[nodiscard]] bool closed() const noexcept { return closed_; }

  /// Drops the timers and the alarm, for good.
  void close() noexcept {
    closed_ = true;
    update_alarm();
    WheelAccess::drop_all(wheel_);
  }

 protected:
  /// Makes the host call `ring` at about `alarm()`; with no alarm, lets its run call return.
  virtual void follow_alarm() noexcept = 0;

  [[nodiscard]] std::optional<TimePoint> alarm() const noexcept { return alarm_; }

  /// For hosts that take a delay, in a type that may not hold centuries. Pre: there is an alarm.
  [[nodiscard]] Duration time_to_alarm() const noexcept {
    const TimePoint now = steady_time();
    return std::clamp(*alarm_, now, now + std::chrono::hours{24}) - now;
  }

  /// The host will poll for I/O before the next `ring`.
  void expect_poll() noexcept { polled_after_ = steady_time(); }

  /// Runs what was due when the host last polled, and sets the next alarm. Pre: the host's timer
  /// has stopped.
  ///
  /// The host has polled since the alarm. But if a handler has blocked after that, an idle timer
  /// may be due whose data came in time and is unread, so a late host is sent to poll once more.
  void ring() {
    const TimePoint now = steady_time();
    if (!polled_after_ && alarm_ && now - *alarm_ >= wheel_.resolution()) {
      expect_poll();
      follow_alarm();
      return;
    }
    const TimePoint target = std::exchange(polled_after_, std::nullopt).value_or(now);
    alarm_.reset();
    const ScopeExit afterwards{[this] { update_alarm(); }};
#if defined(__cpp_exceptions)
    if (options_.on_error) {
      try {
        wheel_.advance_to(target, options_.timer_budget);
      } catch (...) {
        options_.on_error(std::current_exception());
      }
      return;
    }
#endif
    wheel_.advance_to(target, options_.timer_budget);
  }

 private:
  [[nodiscard]] std::optional<TimePoint> wakeup() const noexcept {
    if (closed_) {
      return std::nullopt;
    }
    constexpr TimePoint at_once{};
    return WheelAccess::has_spare_memory(wheel_) ? at_once : wheel_.next_wakeup();
  }

  /// An alarm is never put back: ringing for nothing once is cheaper than following every timer.
  void update_alarm() noexcept {
    const std::optional<TimePoint> wanted = wakeup();
    if (wanted && alarm_ ? *wanted < *alarm_ : wanted != alarm_) {
      alarm_ = wanted;
      follow_alarm();
    }
  }

  Wheel wheel_;
  AdapterOptions options_;
  std::optional<TimePoint> alarm_;
  std::optional<TimePoint> polled_after_;
  bool closed_ = false;
};

}  // namespace tickwheel::detail
