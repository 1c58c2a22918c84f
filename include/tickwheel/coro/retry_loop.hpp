#pragma once

#include <tickwheel/core/time.hpp>
#include <tickwheel/core/wheel.hpp>
#include <tickwheel/coro/detail/awaitable.hpp>
#include <tickwheel/coro/wake.hpp>
#include <tickwheel/patterns/detail/retry_schedule.hpp>
#include <tickwheel/patterns/retry_options.hpp>

#include <cstddef>
#include <optional>
#include <stop_token>
#include <utility>

namespace tickwheel {

/// Paces a retry loop: `while (co_await retry.next()) { ...; break on success; }`. It follows
/// its wheel's thread rule, serves one coroutine at a time, and must outlive each await.
class RetryLoop {
  struct Plan;

 public:
  /// `max_time` counts from now. Throws `std::invalid_argument` for an option outside its range.
  explicit RetryLoop(Wheel& wheel, const RetryOptions& options = {})
      : wheel_{wheel}, schedule_{options, wheel.now()} {}
  RetryLoop(const RetryLoop&) = delete;
  RetryLoop& operator=(const RetryLoop&) = delete;

  /// Awaiting it gives true when an attempt is to start: at once the first time, and from then on
  /// after sleeping out the backoff for the attempt before, which is taken to have failed. False if
  /// a limit forbids the attempt, which it tells at once, or if it is stopped as a sleep is.
  detail::Awaitable<Plan> next() noexcept { return detail::Awaitable{Plan{this}}; }
  detail::Awaitable<Plan, std::stop_token> next(std::stop_token stop) noexcept {
    return detail::Awaitable{Plan{this}, std::move(stop)};
  }

  /// How many attempts have started.
  [[nodiscard]] std::size_t attempts() const noexcept { return attempts_; }

  /// `out_of_attempts` or `out_of_time`, once `next` has given false for that reason.
  [[nodiscard]] std::optional<RetryResult> limit_reached() const noexcept { return limit_reached_; }

 private:
  struct Plan {
    [[nodiscard]] Wheel& wheel() const noexcept { return retry->wheel_; }
    [[nodiscard]] std::optional<TimePoint> begin() const { return retry->next_start(); }

    [[nodiscard]] bool end(Wake wake) const noexcept {
      const bool starts = wake == Wake::elapsed && !retry->limit_reached_;
      retry->attempts_ += starts ? 1 : 0;
      return starts;
    }

    RetryLoop* retry;
  };

  std::optional<TimePoint> next_start() {
    // Each attempt fails once, however many waits for the next one are stopped.
    if (schedule_.failures() < attempts_) {
      next_start_ = schedule_.after_failure(wheel_.now());
      if (!next_start_) {
        limit_reached_ = schedule_.limit_reached();
      }
    }
    return next_start_;
  }

  Wheel& wheel_;
  detail::RetrySchedule schedule_;
  std::size_t attempts_ = 0;
  std::optional<TimePoint> next_start_;
  std::optional<RetryResult> limit_reached_;
};

}  // namespace tickwheel
