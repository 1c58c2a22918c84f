#pragma once

// `tickwheel compare`: what each scheme costs as the number of timers grows.

#include <tickwheel/core/time.hpp>

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/parse.hpp"

namespace tool::compare {

/// N timers start, some are postponed, some are cancelled, and the rest expire.
struct Load {
  DurationRange delays;
  double cancelled;
  double refreshed;
};

/// The name of the workload that runs a `Load`. All others are the benchmark's.
inline constexpr std::string_view described_load = "load";

/// With fewer timers, a page more or less would decide the bytes per timer.
inline constexpr std::uint64_t fewest_timers_to_weigh = 1'000;

struct Options {
  std::vector<std::string> schemes;
  std::vector<std::string> workloads;
  std::vector<std::uint64_t> counts;
  Load load;
  /// The most time that one cell may take.
  Duration cap;
};

std::vector<std::string> scheme_names();
std::vector<std::string> workload_names();

/// As `parse_counts`, but refuses what would not fit in this machine's memory.
std::vector<std::uint64_t> parse_timer_counts(std::string_view text);

/// As `parse_duration_range`, but in whole ticks of 1 ms, up to 49 days.
DurationRange parse_delays(std::string_view text);

/// A number that a workload yields. Less is better.
enum class Figure { start, refresh, stop, tick, expiry, total, bytes, operation, longest, churned };

struct FigureNames {
  const char* key;
  const char* heading;
};

/// In the order of `Figure`.
inline constexpr auto figure_names = std::to_array<FigureNames>({
    {"start_ns", "start"},
    {"refresh_ns", "refresh"},
    {"stop_ns", "stop"},
    {"tick_ns", "tick"},
    {"expiry_ns", "expiry"},
    {"total_ns", "total"},
    {"bytes", "bytes"},
    {"operation_ns", "ns/op"},
    {"longest_tick_ns", "ns"},
    {"bytes_churned", "after churn"},
});

inline const FigureNames& names_of(Figure figure) {
  return figure_names.at(static_cast<std::size_t>(figure));
}

enum class Status {
  complete,  ///< It ran to the end, with the right number of callbacks.
  capped,    ///< The cap ended it. It may have some figures.
  skipped,   ///< The cap left a smaller count without any figure.
  refused,   ///< The scheme does not take this load.
  failed,    ///< The wrong number of callbacks ran, or the process died.
};

inline const char* name_of(Status status) {
  return std::array{"complete", "capped", "skipped", "refused", "failed"}.at(
      static_cast<std::size_t>(status));
}

struct Outcome {
  Status status = Status::complete;
  std::map<Figure, double> figures{};
  /// The callbacks that ran in a complete `Load`.
  std::optional<std::uint64_t> fired{};
  /// Why it is not complete.
  std::string reason{};
};

/// One scheme on one workload with one count.
struct Cell {
  std::string workload;
  std::string scheme;
  std::uint64_t timers;
  Outcome outcome{};
  Duration took{};
};

struct Report {
  Options options;
  std::vector<Cell> cells;

  bool failed() const;
};

/// Runs each cell in a process of its own. The caller must have no other thread.
Report run(const Options& options);

void print(std::ostream& out, const Report& report);

}  // namespace tool::compare
