#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "demo/plan.hpp"

namespace demo {

struct Lateness {
  Duration p50{};
  Duration p99{};
  Duration max{};
};

/// Exact percentiles; zeros if there is no sample. Reorders `samples`.
inline Lateness summarize(std::vector<Duration>& samples) {
  if (samples.empty()) {
    return {};
  }
  const auto percentile = [&](std::size_t percent) {
    const std::size_t rank = (samples.size() * percent + 99) / 100;
    const auto sample = samples.begin() + static_cast<std::ptrdiff_t>(rank - 1);
    std::nth_element(samples.begin(), sample, samples.end());
    return *sample;
  };
  return {percentile(50), percentile(99), percentile(100)};
}

}  // namespace demo
