#pragma once

// Values as people type them. Each function throws `BadInput`, naming the value and a fix.

#include <tickwheel/core/time.hpp>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace tool {

using tickwheel::Duration;

/// A mistake on the command line, as opposed to a failure while running.
struct BadInput : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
  /// "'value' complaint"
  BadInput(std::string_view value, const std::string& complaint)
      : std::invalid_argument("'" + std::string{value} + "' " + complaint) {}
};

struct DurationRange {
  Duration shortest;
  Duration longest;
};

/// `250us`, `1.5s`, `50m45s`: exact, and never negative.
Duration parse_duration(std::string_view text);

/// `1s..60s`, `1s-60s`, or one duration for both ends.
DurationRange parse_duration_range(std::string_view text);

/// `2500`, `2_500`, `2.5k`, `1M`, `1e6`: at least 1.
std::uint64_t parse_count(std::string_view text);

/// Counts between commas. The result is ascending, with none twice.
std::vector<std::uint64_t> parse_counts(std::string_view text);

/// `0.9` or `90%`: from 0 to 1.
double parse_share(std::string_view text);

/// Some of `known` between commas, or `all`. The result is in the order typed, with none twice.
std::vector<std::string> parse_names(std::string_view text, const std::vector<std::string>& known);

/// The items between commas, without the spaces around them.
std::vector<std::string_view> split_list(std::string_view text);

}  // namespace tool
