#pragma once

// A cell is one run of one workload for one contender: its parameters and its result.

#include <cstddef>
#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace bench {

struct Cell {
  /// N: how many timers are live.
  std::size_t timers = 0;
  /// How many operations are timed, in workloads where N does not decide that; 0 for the default.
  std::size_t operations = 0;
  /// The longest delay in ms. Other delays are fractions of it, so a test can shrink them all.
  std::uint32_t horizon = 60'000;
  /// After the timed part, let the timers that are left run out, and check their count too.
  bool drain = true;
  std::size_t owner_bytes = 0;
  bool real_clock = false;

  std::size_t operations_or(std::size_t usual) const {
    return operations != 0 ? operations : usual;
  }
};

struct Result {
  std::map<std::string, double> figures;
  /// Nanoseconds, one entry for each tick or wait.
  std::map<std::string, std::vector<std::int64_t>> series;
};

inline Result cost_per_operation(std::int64_t nanoseconds, std::size_t operations) {
  if (operations == 0) {
    throw std::invalid_argument("this workload needs at least one timer");
  }
  Result result;
  result.figures["ns_per_op"] = static_cast<double>(nanoseconds) / static_cast<double>(operations);
  return result;
}

/// A contender that ran the wrong number of callbacks has no result.
inline void check_fired(std::uint64_t fired, std::uint64_t expected) {
  if (fired != expected) {
    throw std::runtime_error(std::to_string(fired) + " callbacks ran, but " +
                             std::to_string(expected) + " were due");
  }
}

}  // namespace bench
