#pragma once

#include <tickwheel/core/clock.hpp>
#include <tickwheel/core/detail/compiler.hpp>
#include <tickwheel/core/detail/present.hpp>
#include <tickwheel/core/options.hpp>
#include <tickwheel/core/time.hpp>

#include <algorithm>

namespace tickwheel::detail {

/// A wheel's time: its clock, and how far advances have brought it.
class TimeSource {
 public:
  explicit TimeSource(const WheelOptions& options)
      : manual_{options.clock == manual_time},
        estimates_{options.clock == Clock{steady_time} && !options.exact_readings &&
                   Present::suits(options.resolution)},
        reached_{start_time(options.clock)},
        clock_{options.clock} {}

  [[nodiscard]] const Clock& clock() const noexcept { return clock_; }
  [[nodiscard]] bool manual() const noexcept { return manual_; }

  /// In manual time this is the present.
  [[nodiscard]] TimePoint reached() const noexcept { return reached_; }
  void reach(TimePoint time) noexcept { reached_ = std::max(reached_, time); }

  [[nodiscard]] TICKWHEEL_INLINE TimePoint now() const {
    return manual_ ? reached_ : std::max(ClockAccess::read(clock_), reached_);
  }

  /// `now()`, or up to 5 µs later. Nothing may expire by it.
  [[nodiscard]] TICKWHEEL_INLINE TimePoint upper_bound() {
    return estimates_ ? present_.upper_bound() : now();
  }

  [[nodiscard]] TICKWHEEL_INLINE TimePoint deadline_after(Duration delay) {
    return saturating_add(delay > Present::longest_exact_delay ? upper_bound() : now(), delay);
  }

 private:
  bool manual_;
  bool estimates_;
  TimePoint reached_;
  Present present_;
  Clock clock_;
};

}  // namespace tickwheel::detail
