#pragma once

// `tickwheel precision`: how late this machine ends a wait, by each way of waiting.

#include <tickwheel/core/time.hpp>

#include <array>
#include <chrono>
#include <cstddef>
#include <iosfwd>
#include <string>
#include <vector>

namespace tool::precision {

using tickwheel::Duration;

struct Options {
  std::size_t count;
  Duration wait;
};

inline constexpr std::size_t most_waits = 10'000'000;
inline constexpr Duration longest_wait = std::chrono::hours{1};

/// The histogram's edges in µs. One bucket comes before the first, for early wake-ups, and one
/// after the last. A bucket includes its lower edge.
inline constexpr std::array bucket_edges_us{0,   1,   2,   5,     10,    20,    50,
                                            100, 200, 500, 1'000, 2'000, 5'000, 10'000};

/// In µs; negative is early.
struct Lateness {
  double mean;
  double jitter;  ///< The standard deviation.
  double min;
  double p50;
  double p90;
  double p99;
  double max;
  std::array<std::size_t, bucket_edges_us.size() + 1> histogram;

  std::size_t early() const { return histogram.front(); }
};

struct Method {
  std::string name;
  std::string description;
  Lateness lateness;
};

struct Report {
  Options options;
  std::vector<Method> methods;
};

/// Takes five times `count` times `wait`.
Report run(const Options& options);

void print(std::ostream& out, const Report& report);

}  // namespace tool::precision
