#include "explain/explain.hpp"

#include <algorithm>
#include <optional>
#include <ostream>

#include <tickwheel/schemes.hpp>

#include "common/format.hpp"
#include "common/parse.hpp"

namespace tool::explain {
namespace {

using tickwheel::TimePoint;

Geometry::Level parse_level(std::string_view text) {
  for (const std::string_view times : {"x", "\u00d7"}) {
    if (const std::size_t at = text.find(times); at != std::string_view::npos) {
      return {parse_count(text.substr(0, at)), parse_duration(text.substr(at + times.size()))};
    }
  }
  const auto presets = Geometry::preset_names();
  throw BadInput(text, "is not a geometry; choose from " +
                           join({presets.begin(), presets.end()}, ", ") +
                           ", or list levels as SLOTSxINTERVAL, such as 60x1s,60x1m");
}

std::string describe_turn(const Geometry::Level& level) {
  const auto slots = static_cast<Duration::rep>(level.slots);
  return level.interval > Duration::max() / slots ? "all of time"
                                                  : format_duration(level.interval * slots);
}

void print_levels(std::ostream& out, const Geometry& geometry) {
  std::vector<Row> rows{{"level", "slots", "one slot", "one turn"}};
  for (const Geometry::Level& level : geometry.levels()) {
    rows.push_back({std::to_string(rows.size() - 1), std::to_string(level.slots),
                    format_duration(level.interval), describe_turn(level)});
  }
  print_table(out, rows, "r");
}

std::string describe_place(const Report& report, const Stay& stay) {
  if (report.in_overflow(stay)) {
    return "the overflow list, being beyond the top level";
  }
  return "level " + std::to_string(stay.place.level) + ", slot " + std::to_string(stay.place.slot);
}

void print_path(std::ostream& out, const Report& report) {
  std::vector<Row> rows{{"at", "time left", "the timer"}};
  const auto add_row = [&](Duration time, const std::string& event) {
    const Duration left = std::max(report.deadline() - time, Duration::zero());
    rows.push_back({format_duration(time), format_duration(left), event});
  };
  for (const Stay& stay : report.path) {
    const bool first = &stay == &report.path.front();
    add_row(stay.from, (first ? "enters " : "moves to ") + describe_place(report, stay));
  }
  const Duration late = report.runs_at - report.deadline();
  add_row(report.runs_at,
          late == Duration::zero()
              ? "runs"
              : "runs at the next tick, " + format_duration(late) + " after its deadline");
  print_table(out, rows, "rrl");
}

}  // namespace

Geometry parse_geometry(std::string_view text) {
  if (std::ranges::count(Geometry::preset_names(), text) != 0) {
    return Geometry::preset(text);
  }
  std::vector<Geometry::Level> levels;
  for (const std::string_view level : split_list(text)) {
    levels.push_back(parse_level(level));
  }
  try {
    return Geometry{std::move(levels)};
  } catch (const std::invalid_argument& refusal) {
    throw BadInput(text, "is not valid: " + reason_of(refusal));
  }
}

Report run(const Options& options) {
  const auto manager = tickwheel::make_timer_manager(
      "hierarchical", {.clock = tickwheel::manual_time, .geometry = options.geometry});
  const auto now = [&] { return manager->now().time_since_epoch(); };
  manager->advance_to(TimePoint{options.start});

  std::optional<Duration> ran_at;
  const tickwheel::TimerId id = manager->schedule_after(options.delay, [&] { ran_at = now(); });
  std::vector<Stay> path;
  while (!ran_at) {
    const auto place = tickwheel::detail::place_of(*manager, id);
    if (!place) {
      throw BadInput(format_duration(options.delay),
                     "from " + format_duration(options.start) +
                         " would never run: the clock ends after 106751d; use a shorter delay, "
                         "an earlier start or a finer geometry");
    }
    if (path.empty() || path.back().place != *place) {
      path.push_back({now(), *place});
    }
    manager->advance_to(manager->next_wakeup().value_or(TimePoint::max()));
  }
  return {options, std::move(path), *ran_at};
}

void print(std::ostream& out, const Report& report) {
  out << "A timer of " << format_duration(report.options.delay) << ", started at "
      << format_duration(report.options.start) << ", in these wheels:\n\n";
  print_levels(out, report.options.geometry);
  out << '\n';
  print_path(out, report);
}

}  // namespace tool::explain
