#pragma once

#include <tickwheel/core/detail/compiler.hpp>
#include <tickwheel/core/detail/error.hpp>
#include <tickwheel/core/time.hpp>

#include <cassert>
#include <type_traits>

namespace tickwheel {

namespace detail {
struct ClockAccess;
struct ManualClock {};
}  // namespace detail

/// Reads `std::chrono::steady_clock`.
TICKWHEEL_ONE_ADDRESS inline TimePoint steady_time() noexcept {
  return std::chrono::steady_clock::now();
}

/// Where a wheel reads the time. Two clocks are equal if they read the same source.
class Clock {
 public:
  /// From a function or a lambda without captures. Throws `std::invalid_argument` for null.
  template <class Function>
    requires std::is_convertible_v<Function, TimePoint (*)()>
  TICKWHEEL_INLINE constexpr Clock(Function function) : read_{function} {
    refuse_if(read_ == nullptr);
    // Each shared library may have a `steady_time` of its own, so only here does its address tell.
    if (read_ == &steady_time) {
      read_ = nullptr;
      steady_ = true;
    }
  }

  /// `context` is passed to each reading, and must outlive the wheel.
  constexpr Clock(TimePoint (*function)(void*), void* context)
      : read_with_context_{function}, context_{context} {
    refuse_if(function == nullptr);
  }

  constexpr explicit Clock(detail::ManualClock) noexcept {}

  friend constexpr bool operator==(const Clock&, const Clock&) noexcept = default;

 private:
  friend struct detail::ClockAccess;

  static constexpr void refuse_if(bool is_null) {
    if (is_null) {
      detail::fail<std::invalid_argument>("tickwheel: the clock is a null function pointer");
    }
  }

  TimePoint (*read_)() = nullptr;
  TimePoint (*read_with_context_)(void*) = nullptr;
  void* context_ = nullptr;
  bool steady_ = false;
};

/// Time that starts at `TimePoint{}` and that only `advance_to` and `advance_by` move.
inline constexpr Clock manual_time{detail::ManualClock{}};

namespace detail {
struct ClockAccess {
  static TimePoint read(const Clock& clock) {
    assert(clock != manual_time);
    if (clock.steady_) {
      return steady_time();
    }
    return clock.read_ != nullptr ? clock.read_() : clock.read_with_context_(clock.context_);
  }
};

inline TimePoint start_time(const Clock& clock) {
  return clock == manual_time ? TimePoint{} : ClockAccess::read(clock);
}
}  // namespace detail

}  // namespace tickwheel
