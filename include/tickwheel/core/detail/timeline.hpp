#pragma once

#include <tickwheel/core/detail/compiler.hpp>
#include <tickwheel/core/time.hpp>

#include <algorithm>
#include <bit>
#include <cstdint>

namespace tickwheel::detail {

/// Ticks are numbered from the wheel's creation.
using Tick = std::uint64_t;
inline constexpr Tick no_tick = UINT64_MAX;

/// Divides by a fixed number with a multiplication and a shift (Granlund and Montgomery, 1994).
class Divider {
 public:
  /// With dividends of 63 bits the multiplier fits 64, and no correcting step is needed.
  static constexpr std::uint64_t dividend_limit = std::uint64_t{1} << 63;

#if defined(__SIZEOF_INT128__)
  explicit Divider(std::uint64_t divisor) noexcept
      : shift_{static_cast<unsigned>(std::bit_width(divisor - 1))},
        multiplier_{static_cast<std::uint64_t>((Wide{dividend_limit} << shift_) / divisor) + 1} {}

  /// Pre: `dividend < dividend_limit`.
  [[nodiscard]] TICKWHEEL_INLINE std::uint64_t divide(std::uint64_t dividend) const noexcept {
    return static_cast<std::uint64_t>((Wide{dividend << 1} * multiplier_) >> 64) >> shift_;
  }

 private:
  __extension__ using Wide = unsigned __int128;

  unsigned shift_;
  std::uint64_t multiplier_;
#else
  explicit Divider(std::uint64_t divisor) noexcept : divisor_{divisor} {}

  [[nodiscard]] std::uint64_t divide(std::uint64_t dividend) const noexcept {
    return dividend / divisor_;
  }

 private:
  std::uint64_t divisor_;
#endif
};

/// The tick that the wheel has reached, and every conversion between time and ticks.
class Timeline {
 public:
  Timeline(Duration resolution, TimePoint start) noexcept
      : divider_{static_cast<std::uint64_t>(resolution.count())},
        resolution_{static_cast<std::uint64_t>(resolution.count())},
        // TimePoint::max() is never a tick, so that a saturated deadline is never reached.
        last_time_{round_down(TimePoint::max() - Duration{1}, resolution)},
        time_{round_down(std::min(std::max(start, TimePoint::min() + resolution), last_time_),
                         resolution)} {}

  [[nodiscard]] Duration resolution() const noexcept { return Duration{resolution_}; }
  [[nodiscard]] Tick tick() const noexcept { return tick_; }
  [[nodiscard]] TimePoint time() const noexcept { return time_; }

  /// Pre: `tick` is not behind the tick reached, and not past the end of time.
  void enter(Tick tick) noexcept {
    time_ = time_of(tick);
    tick_ = tick;
  }

  /// Pre: as for `enter`.
  [[nodiscard]] TimePoint time_of(Tick tick) const noexcept {
    return after(time_, (tick - tick_) * resolution_);
  }

  /// The last tick at or before `time`, but not behind the tick reached.
  [[nodiscard]] Tick last_tick_by(TimePoint time) const noexcept {
    return tick_ + divide(span(time_, std::clamp(time, time_, last_time_)));
  }

  /// The tick at which a timer with this deadline is to run, if there is one.
  [[nodiscard]] Tick tick_for(TimePoint deadline) const noexcept {
    if (deadline > last_time_ || time_ == last_time_) {
      return no_tick;
    }
    return tick_ + 1 + (deadline <= time_ ? 0 : divide(offset(time_, deadline)));
  }

  /// The hot paths place a deadline by its offset from a tick at time `base`. With the offset below
  /// `offset_limit(base, length_of(n))` the deadline is for the tick `1 + ticks_in(offset)` after
  /// it, at most n. An earlier or saturated deadline fails that one comparison too.
  [[nodiscard]] static std::uint64_t offset(TimePoint base, TimePoint deadline) noexcept {
    return span(base, deadline) - 1;
  }
  [[nodiscard]] std::uint64_t offset_limit(TimePoint base, std::uint64_t length) const noexcept {
    return std::min(length, span(base, last_time_));
  }
  [[nodiscard]] std::uint64_t length_of(Tick ticks) const noexcept {
    return std::min(ticks, Divider::dividend_limit / resolution_) * resolution_;
  }
  [[nodiscard]] TICKWHEEL_INLINE Tick ticks_in(std::uint64_t offset) const noexcept {
    return divider_.divide(offset);
  }

 private:
  static TimePoint round_down(TimePoint time, Duration resolution) noexcept {
    const Duration rest = time.time_since_epoch() % resolution;
    return time - (rest.count() < 0 ? rest + resolution : rest);
  }

  /// Spans of more than 63 bits arise on a clock that starts before its epoch.
  [[nodiscard]] Tick divide(std::uint64_t nanoseconds) const noexcept {
    return nanoseconds < Divider::dividend_limit ? divider_.divide(nanoseconds)
                                                 : nanoseconds / resolution_;
  }

  Divider divider_;
  std::uint64_t resolution_;
  TimePoint last_time_;
  TimePoint time_;
  Tick tick_ = 0;
};

}  // namespace tickwheel::detail
