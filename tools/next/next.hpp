#pragma once

// `tickwheel next`: the coming runs of a cron expression.

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "next/local_time.hpp"

namespace tool::next {

inline constexpr std::uint64_t most_runs = 100'000;

/// Without a zone or a prefix it is in the local zone. Throws `BadInput`.
Cron parse_cron(std::string_view expression, const std::optional<std::string>& zone);

struct Options {
  Cron cron;
  sys_seconds from;
  std::uint64_t count;
};

/// How a clock change affects a run.
struct Mark {
  const char* name;
  std::string explanation;
};

struct Run {
  sys_seconds time;
  std::optional<Mark> mark;
};

struct Report {
  Options options;
  /// Fewer than were asked for if there are no more.
  std::vector<Run> runs;
};

Report run(const Options& options);

void print(std::ostream& out, const Report& report);

}  // namespace tool::next
