#pragma once

#include <tickwheel/core/detail/compiler.hpp>
#include <tickwheel/core/detail/error.hpp>
#include <tickwheel/core/time.hpp>

#include <cassert>
#include <cstdint>
#include <ctime>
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

#if defined(__linux__)
/// Like `steady_time`, but it keeps counting while the machine is suspended.
TICKWHEEL_ONE_ADDRESS inline TimePoint boot_time() noexcept {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return TimePoint{std::chrono::seconds{now.tv_sec} + Duration{now.tv_nsec}};
}
#endif

/// Where a wheel reads the time. Two clocks are equal if they read the same source.
class Clock {
 public:
  /// From a function or a lambda without captures. Throws `std::invalid_argument` for null.
  template <class Function>
    requires std::is_convertible_v<Function, TimePoint (*)()>
  TICKWHEEL_INLINE constexpr Clock(Function function) : read_{function} {
    refuse_if(read_ == nullptr);
    // Each shared library may have its own copies of these, so only here does an address tell.
    if (read_ == &steady_time) {
      read_ = nullptr;
      kind_ = Kind::steady;
    }
#if defined(__linux__)
    if (read_ == &boot_time) {
      read_ = nullptr;
      kind_ = Kind::boot;
    }
#endif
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

  enum class Kind : std::uint8_t { other, steady, boot };

  static constexpr void refuse_if(bool is_null) {
    if (is_null) {
      detail::fail<std::invalid_argument>("tickwheel: the clock is a null function pointer");
    }
  }

  TimePoint (*read_)() = nullptr;
  TimePoint (*read_with_context_)(void*) = nullptr;
  void* context_ = nullptr;
  Kind kind_ = Kind::other;
};

/// Time that starts at `TimePoint{}` and that only `advance_to` and `advance_by` move.
inline constexpr Clock manual_time{detail::ManualClock{}};

namespace detail {
struct ClockAccess {
  static TimePoint read(const Clock& clock) {
    assert(clock != manual_time);
    if (clock.kind_ == Clock::Kind::steady) {
      return steady_time();
    }
#if defined(__linux__)
    if (clock.kind_ == Clock::Kind::boot) {
      return boot_time();
    }
#endif
    return clock.read_ != nullptr ? clock.read_() : clock.read_with_context_(clock.context_);
  }
};

inline TimePoint start_time(const Clock& clock) {
  return clock == manual_time ? TimePoint{} : ClockAccess::read(clock);
}
}  // namespace detail

}  // namespace tickwheel
