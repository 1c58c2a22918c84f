#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <tickwheel/tickwheel.hpp>

#include "model/byte_source.hpp"
#include "model/tick_grid.hpp"

namespace tickwheel::test {

/// What stays fixed for one run of a driver.
struct Scenario {
  Duration resolution;
  std::optional<TimePoint> clock_start;  // none: manual time
  unsigned reach;                        // most delays and jumps are below 2^reach ticks
  bool crowded;
  std::optional<std::size_t> max_timers;
};

/// Draws times and sizes, leaning towards the edges where timing wheels go wrong.
class Choices {
 public:
  explicit Choices(ByteSource& bytes) : bytes_{bytes}, scenario_{draw_scenario(bytes)} {}

  const Scenario& scenario() const { return scenario_; }

  /// `count` ticks, or Duration::max() if that is too long.
  Duration ticks(std::uint64_t count) const {
    const auto most = static_cast<std::uint64_t>(Duration::max() / scenario_.resolution);
    return count > most ? Duration::max()
                        : scenario_.resolution * static_cast<Duration::rep>(count);
  }

  /// A length of time, zero or more, of any order of magnitude within the scenario's reach.
  Duration span() { return span_below(scenario_.reach); }

  Duration delay() {
    switch (bytes_.below(32)) {
      case 1:
        return bytes_.pick(std::array{Duration::max(), Duration::min(), Duration::zero()});
      case 2:
      case 3:
        return -span();
      case 4:
        return span_below(63);
      default:
        return span();
    }
  }

  Duration period() {
    return std::max(scenario_.resolution, bytes_.one_in(2) ? span_below(4) : delay());
  }

  TimePoint deadline(TimePoint now) {
    switch (bytes_.below(16)) {
      case 1:
        return bytes_.pick(std::array{TimePoint::min(), TimePoint{}, never - Duration{1}, never});
      case 2:
      case 3:
      case 4:
        return near_boundary(now);
      default:
        return shifted(now, delay());
    }
  }

  /// Within two ticks of one of the next multiples of a power of two ticks, where slots begin.
  TimePoint near_boundary(TimePoint now) {
    const Duration width = ticks(std::uint64_t{1} << bytes_.below(scenario_.reach));
    TimePoint boundary = shifted(now, width - phase(now, width));
    for (int further = bytes_.below(3); further > 0; --further) {
      boundary = shifted(boundary, width);
    }
    return near(boundary);
  }

  TimePoint near(TimePoint time) {
    return shifted(time, scenario_.resolution * bytes_.pick(std::array{0, 0, 0, 0, -1, 1, -2, 2}));
  }

  std::size_t budget() {
    return bytes_.one_in(3) ? bytes_.pick(std::array<std::size_t, 8>{1, 0, 1, 2, 3, 7, 60, 500})
                            : unlimited;
  }

  Missed missed() { return bytes_.pick(std::array{Missed::skip, Missed::burst, Missed::delay}); }

 private:
  static Scenario draw_scenario(ByteSource& bytes) {
    using namespace std::chrono_literals;
    Scenario scenario{};
    scenario.resolution =
        bytes.pick(std::array<Duration, 10>{1ms, 1ns, 1ns, 2ns, 7ns, 1024ns, 10us, 3ms, 1s, 1h});
    if (bytes.one_in(2)) {
      const Duration offset{static_cast<Duration::rep>(bytes.bits(bytes.below(63U)))};
      scenario.clock_start = bytes.pick(std::array{TimePoint{offset}, TimePoint{offset},
                                                   TimePoint{-offset}, TimePoint{-offset},
                                                   TimePoint::min() + 2h + offset, never - offset});
    }
    scenario.reach = bytes.pick(std::array{3U, 6U, 10U, 12U, 18U, 20U, 27U, 35U, 50U, 63U});
    scenario.crowded = bytes.one_in(8);
    if (bytes.one_in(16)) {
      scenario.max_timers = bytes.below(std::size_t{12});
    }
    return scenario;
  }

  Duration span_below(unsigned reach) {
    const unsigned width = bytes_.below(reach + 1);
    const std::uint64_t count =
        bytes_.one_in(4) ? (std::uint64_t{1} << width) + bytes_.below(3U) - 1 : bytes_.bits(width);
    const Duration fraction{bytes_.one_in(3) ? bytes_.below(scenario_.resolution.count()) : 0};
    return shifted(TimePoint{ticks(count)}, fraction).time_since_epoch();
  }

  ByteSource& bytes_;
  Scenario scenario_;
};

}  // namespace tickwheel::test
