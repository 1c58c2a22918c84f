#include "next/next.hpp"

#include <ostream>
#include <stdexcept>

#include "common/format.hpp"
#include "common/parse.hpp"

namespace tool::next {
namespace {

/// The expression on a calendar that has no clock changes.
class PlainSchedule {
 public:
  explicit PlainSchedule(const Cron& cron) : in_utc_{cron.expression(), "UTC"} {}

  [[nodiscard]] local_seconds next(local_seconds after) const {
    const auto found = in_utc_.next(sys_seconds{after.time_since_epoch()});
    return found ? local_seconds{found->time_since_epoch()} : local_seconds::max();
  }
  [[nodiscard]] bool matches(local_seconds time) const {
    return next(time - std::chrono::seconds{1}) == time;
  }

 private:
  Cron in_utc_;
};

std::optional<Mark> mark_for(const Cron& cron, const PlainSchedule& plain, sys_seconds previous,
                             sys_seconds time) {
  const local_seconds local = cron.local_time(time);
  const local_seconds expected = plain.next(cron.local_time(previous));
  if (expected < local && instants_showing(cron, expected).empty()) {
    const std::string skipped = format_time(expected, "%F %T") + ", which the clocks skip";
    return plain.matches(local) ? Mark{"after_gap", "no separate run for " + skipped}
                                : Mark{"moved", "moved from " + skipped};
  }
  if (const auto instants = instants_showing(cron, local); instants.size() > 1) {
    return time == instants[0] ? Mark{"first_pass", "the first time that the clocks show this"}
                               : Mark{"second_pass", "the second time that the clocks show this"};
  }
  if (const auto old = offset_at(cron, previous); old != offset_at(cron, time)) {
    return Mark{"new_offset", "the offset was " + format_offset(old) + " before"};
  }
  return std::nullopt;
}

}  // namespace

Cron parse_cron(std::string_view expression, const std::optional<std::string>& zone) try {
  const Cron cron{expression, zone.value_or("local")};
  if (zone && Cron{cron.expression(), *zone}.zone() != cron.zone()) {
    throw BadInput("--zone would have no effect: the expression names " + cron.zone());
  }
  return cron;
} catch (const std::invalid_argument& error) {
  throw BadInput(reason_of(error));
}

Report run(const Options& options) {
  const PlainSchedule plain{options.cron};
  Report report{options, {}};
  for (sys_seconds previous = options.from; report.runs.size() < options.count;) {
    const std::optional<sys_seconds> time = options.cron.next(previous);
    if (!time) {
      break;
    }
    report.runs.push_back({*time, mark_for(options.cron, plain, previous, *time)});
    previous = *time;
  }
  return report;
}

void print(std::ostream& out, const Report& report) {
  const Cron& cron = report.options.cron;
  const auto local = [&](sys_seconds time) {
    return format_time(cron.local_time(time), "%a %F %T ") + format_offset(offset_at(cron, time));
  };
  out << "Runs of '" << cron.expression() << "' in "
      << (cron.zone() == "local" ? "the local zone" : cron.zone()) << ", after "
      << local(report.options.from) << ":\n\n";
  std::vector<Row> rows{{"local time", "UTC", ""}};
  for (const auto& [time, mark] : report.runs) {
    rows.push_back({local(time), format_time(time, "%F %T"), mark ? mark->explanation : ""});
    if (mark) {
      rows.front().back() = "clock change";
    }
  }
  if (!report.runs.empty()) {
    print_table(out, rows, "l");
  }
  if (report.runs.size() < report.options.count) {
    out << "There are no more, up to the year 9999.\n";
  }
}

}  // namespace tool::next
