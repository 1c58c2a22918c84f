#include "compare/compare.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include <tickwheel/schemes.hpp>

#include "common/format.hpp"
#include "common/progress.hpp"
#include "compare/isolation.hpp"
#include "compare/workloads.hpp"

namespace tool::compare {
namespace {

using namespace std::chrono_literals;

std::uint64_t usable_memory() {
  const auto physical = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  rlimit limit{};
  return getrlimit(RLIMIT_AS, &limit) == 0 ? std::min<std::uint64_t>(physical, limit.rlim_cur)
                                           : physical;
}

/// The schemes of one count follow each other, so that a slow spell of the machine meets them
/// alike.
void run_workload(const std::string& workload, Report& report, Progress& progress) {
  const Options& options = report.options;
  std::set<std::string> too_slow;
  for (const std::uint64_t timers : options.counts) {
    for (const std::string& scheme : options.schemes) {
      progress.begin_step(join({workload, scheme, format_count(timers)}, " "));
      Cell& cell = report.cells.emplace_back(Cell{workload, scheme, timers});
      if (too_slow.contains(scheme)) {
        cell.outcome = {.status = Status::skipped,
                        .reason = "a smaller count gave no figure within the cap"};
        continue;
      }
      const tickwheel::TimePoint began = tickwheel::steady_time();
      cell.outcome =
          run_isolated(options.cap, [&](Reporter& reporter) { measure(cell, options, reporter); });
      cell.took = tickwheel::steady_time() - began;
      if (cell.outcome.status == Status::capped && cell.outcome.figures.empty()) {
        too_slow.insert(scheme);
      }
    }
  }
}

}  // namespace

std::vector<std::string> scheme_names() {
  std::vector<std::string> names;
  for (const tickwheel::SchemeInfo& scheme : tickwheel::schemes()) {
    names.emplace_back(scheme.name);
  }
  return names;
}

std::vector<std::uint64_t> parse_timer_counts(std::string_view text) {
  // The hungriest scheme, with the ids and the plans of the workload.
  constexpr std::uint64_t bytes_per_timer = 256;
  constexpr std::uint64_t most_anywhere = 1'000'000'000;
  const std::uint64_t most = std::min(usable_memory() / bytes_per_timer, most_anywhere);
  std::vector<std::uint64_t> counts = parse_counts(text);
  if (counts.back() > most) {
    const std::uint64_t step = most > 1'000'000 ? 1'000'000 : 1'000;
    throw BadInput(format_count(counts.back()),
                   "timers would not fit in this machine's memory; use at most " +
                       format_count(most / step * step));
  }
  return counts;
}

DurationRange parse_delays(std::string_view text) {
  constexpr Duration longest = 49 * 24h;  // The workloads keep milliseconds in 32 bits.
  const DurationRange range = parse_duration_range(text);
  for (const Duration end : {range.shortest, range.longest}) {
    if (end < 1ms || end > longest || end % 1ms != 0ns) {
      throw BadInput(text, "does not fit ticks of 1ms; use whole milliseconds from 1ms to " +
                               format_duration(longest));
    }
  }
  return range;
}

bool Report::failed() const {
  return std::ranges::any_of(
      cells, [](const Cell& cell) { return cell.outcome.status == Status::failed; });
}

Report run(const Options& options) {
  Report report{options, {}};
  Progress progress{options.workloads.size() * options.counts.size() * options.schemes.size()};
  for (const std::string& workload : options.workloads) {
    run_workload(workload, report, progress);
  }
  return report;
}

}  // namespace tool::compare
