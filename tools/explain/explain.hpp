#pragma once

// `tickwheel explain`: the way of one timer through the `hierarchical` scheme.

#include <tickwheel/core/time.hpp>
#include <tickwheel/schemes/detail/place.hpp>
#include <tickwheel/schemes/geometry.hpp>

#include <iosfwd>
#include <string_view>
#include <vector>

namespace tool::explain {

using tickwheel::Duration;
using tickwheel::Geometry;

/// A preset's name, or levels such as `60x1s,60x1m`. Throws `BadInput`.
Geometry parse_geometry(std::string_view text);

/// Times count from the moment at which every level was at its slot 0.
struct Options {
  Duration delay;
  Duration start;
  Geometry geometry;
};

struct Stay {
  Duration from;
  tickwheel::detail::Place place;
};

struct Report {
  Options options;
  std::vector<Stay> path;
  Duration runs_at;

  Duration deadline() const { return options.start + options.delay; }
  bool in_overflow(const Stay& stay) const {
    return stay.place.level == options.geometry.levels().size();
  }
};

/// Advances a real manager from one wake-up to the next, so any delay takes only a few steps.
/// Throws `BadInput` if the timer's tick lies beyond the end of the clock.
Report run(const Options& options);

void print(std::ostream& out, const Report& report);

}  // namespace tool::explain
