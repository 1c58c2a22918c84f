#include <algorithm>
#include <ostream>
#include <set>

#include "common/format.hpp"
#include "compare/compare.hpp"

namespace tool::compare {
namespace {

void print_title(std::ostream& out, const std::string& workload, const Load& load) {
  if (workload != described_load) {
    out << "Workload: " << workload << "\n\n";
    return;
  }
  out << "Load: delays of " << format_duration(load.delays.shortest) << ".."
      << format_duration(load.delays.longest) << ", " << format_share(load.refreshed)
      << " refreshed, " << format_share(load.cancelled) << " cancelled.\n"
      << "Nanoseconds for each operation, and for a tick with nothing due.\n"
      << "Total (of all but those ticks) and bytes are per timer.\n\n";
}

Row row_for(const Cell& cell, const std::set<Figure>& columns) {
  const Outcome& outcome = cell.outcome;
  Row row{cell.scheme, format_count(cell.timers)};
  for (const Figure figure : columns) {
    const auto found = outcome.figures.find(figure);
    row.push_back(found == outcome.figures.end() ? "-" : format_number(found->second));
  }
  row.emplace_back(outcome.status == Status::complete ? "" : name_of(outcome.status));
  return row;
}

/// One block for each scheme, with N growing down it.
void print_workload(std::ostream& out, const Report& report, const std::string& workload) {
  std::vector<Cell> cells = report.cells;
  std::erase_if(cells, [&](const Cell& cell) { return cell.workload != workload; });
  std::set<Figure> columns;
  for (const Cell& cell : cells) {
    for (const auto& [figure, value] : cell.outcome.figures) {
      columns.insert(figure);
    }
  }

  std::vector<Row> rows{{"scheme", "N"}};
  for (const Figure figure : columns) {
    rows.front().emplace_back(names_of(figure).heading);
  }
  for (const std::string& scheme : report.options.schemes) {
    for (const Cell& cell : cells) {
      if (cell.scheme == scheme) {
        rows.push_back(row_for(cell, columns));
      }
    }
  }
  print_title(out, workload, report.options.load);
  print_table(out, rows, "lr" + std::string(columns.size(), 'r') + 'l');
}

void print_reasons(std::ostream& out, const Report& report) {
  std::set<std::string> reasons;
  for (const Cell& cell : report.cells) {
    const Status status = cell.outcome.status;
    const bool particular = status == Status::refused || status == Status::failed;
    if (status != Status::complete) {
      reasons.insert(name_of(status) + (particular ? " (" + cell.scheme + "): " : ": ") +
                     cell.outcome.reason +
                     (status == Status::capped ? "; --cap gives more time" : ""));
    }
  }
  if (report.options.counts.front() < fewest_timers_to_weigh) {
    reasons.insert("bytes: not measured below " + format_count(fewest_timers_to_weigh) + " timers");
  }
  if (!reasons.empty()) {
    out << '\n' << join({reasons.begin(), reasons.end()}, "\n") << '\n';
  }
}

}  // namespace

void print(std::ostream& out, const Report& report) {
  for (const std::string& workload : report.options.workloads) {
    out << (workload == report.options.workloads.front() ? "" : "\n");
    print_workload(out, report, workload);
  }
  print_reasons(out, report);
}

}  // namespace tool::compare
