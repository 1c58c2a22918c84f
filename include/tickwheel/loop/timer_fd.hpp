#pragma once

#include <tickwheel/tickwheel.hpp>

#include <cstddef>
#include <memory>

namespace tickwheel {

namespace detail {
class Alarm;
}  // namespace detail

/// Drives a wheel from any poll loop: wait until `fd()` is readable, then call `advance()`.
///
/// It belongs to the wheel's thread, and holds the wheel's `on_wakeup_change` hook while it lives.
/// The wheel must outlive it, and a timer's callback must not destroy it.
class TimerFd {
 public:
  /// Throws `std::invalid_argument` unless the wheel's clock is `steady_time` or `boot_time`,
  /// `std::logic_error` if the wheel has a hook, and `std::system_error` if no descriptor is left.
  explicit TimerFd(Wheel& wheel);

  TimerFd(const TimerFd&) = delete;
  TimerFd& operator=(const TimerFd&) = delete;

  /// Closes the descriptor and removes the hook. The timers stay scheduled.
  ~TimerFd();

  /// Readable when the wheel needs advancing, for level- and edge-triggered loops alike. Do not
  /// read or close it.
  [[nodiscard]] int fd() const noexcept;

  /// As `Wheel::advance`, and sets the descriptor for the next time. If the budget or an exception
  /// leaves work, the descriptor becomes readable again at once. Harmless when nothing is due.
  std::size_t advance(std::size_t budget = unlimited);

 private:
  [[nodiscard]] TimePoint next_wakeup() const noexcept;

  Wheel& wheel_;
  std::unique_ptr<detail::Alarm> alarm_;
};

}  // namespace tickwheel
