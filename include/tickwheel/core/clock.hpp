#pragma once

#include <tickwheel/core/detail/compiler.hpp>
#include <tickwheel/core/detail/error.hpp>
#include <tickwheel/core/time.hpp>

#include <type_traits>

namespace tickwheel {

namespace detail {
class Engine;
struct ManualClock {};
}  // namespace detail

/// Where a wheel reads the time. Two clocks are equal if they read the same source.
class Clock {
 public:
  /// From a function or a lambda without captures. Throws `std::invalid_argument` for null.
  template <class Function>
    requires std::is_convertible_v<Function, TimePoint (*)()>
  constexpr Clock(Function function) : read_{function} {
    refuse_if(read_ == nullptr);
  }

  /// `context` is passed to each reading, and must outlive the wheel.
  constexpr Clock(TimePoint (*function)(void*), void* context)
      : read_with_context_{function}, context_{context} {
    refuse_if(function == nullptr);
  }

  constexpr explicit Clock(detail::ManualClock) noexcept {}

  friend constexpr bool operator==(const Clock&, const Clock&) noexcept = default;

 private:
  friend class detail::Engine;

  static constexpr void refuse_if(bool is_null) {
    if (is_null) {
      detail::fail<std::invalid_argument>("tickwheel: the clock is a null function pointer");
    }
  }

  [[nodiscard]] TimePoint read() const {
    return read_ != nullptr ? read_() : read_with_context_(context_);
  }

  TimePoint (*read_)() = nullptr;
  TimePoint (*read_with_context_)(void*) = nullptr;
  void* context_ = nullptr;
};

/// Reads `std::chrono::steady_clock`.
TICKWHEEL_ONE_ADDRESS inline TimePoint steady_time() noexcept {
  return std::chrono::steady_clock::now();
}

/// Time that starts at `TimePoint{}` and that only `advance_to` and `advance_by` move.
inline constexpr Clock manual_time{detail::ManualClock{}};

}  // namespace tickwheel
