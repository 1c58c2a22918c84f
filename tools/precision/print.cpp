#include <algorithm>
#include <ostream>

#include "common/format.hpp"
#include "precision/precision.hpp"

namespace tool::precision {
namespace {

void print_summary(std::ostream& out, const Report& report) {
  std::vector<Row> rows{{"method", "mean", "jitter", "min", "p50", "p90", "p99", "max", "early"}};
  for (const auto& [name, description, late] : report.methods) {
    Row& row = rows.emplace_back(Row{name});
    for (const double figure :
         {late.mean, late.jitter, late.min, late.p50, late.p90, late.p99, late.max}) {
      row.push_back(format_number(figure));
    }
    row.push_back(std::to_string(late.early()));
  }
  print_table(out, rows, "lr");
}

std::string bucket_name(std::size_t bucket) {
  if (bucket == 0) {
    return "early";
  }
  const std::string lower = std::to_string(bucket_edges_us.at(bucket - 1));
  return bucket == bucket_edges_us.size()
             ? lower + '+'
             : lower + '-' + std::to_string(bucket_edges_us.at(bucket));
}

std::string bar(std::size_t waits, std::size_t of) {
  constexpr std::size_t full_width = 10;
  if (waits == 0) {
    return ".";
  }
  return std::string((waits * full_width + of - 1) / of, '#') + ' ' + std::to_string(waits);
}

/// A column for each method, from the first bucket in use to the last.
void print_histogram(std::ostream& out, const Report& report) {
  std::size_t first = bucket_edges_us.size();
  std::size_t last = 0;
  std::vector<Row> rows{{"late, us"}};
  for (const Method& method : report.methods) {
    rows.front().push_back(method.name);
    for (std::size_t bucket = 0; bucket <= bucket_edges_us.size(); ++bucket) {
      if (method.lateness.histogram.at(bucket) != 0) {
        first = std::min(first, bucket);
        last = std::max(last, bucket);
      }
    }
  }
  for (std::size_t bucket = first; bucket <= last; ++bucket) {
    Row& row = rows.emplace_back(Row{bucket_name(bucket)});
    for (const Method& method : report.methods) {
      row.push_back(bar(method.lateness.histogram.at(bucket), report.options.count));
    }
  }
  print_table(out, rows, "rl");
}

}  // namespace

void print(std::ostream& out, const Report& report) {
  out << "Lateness in microseconds of a wait of " << format_duration(report.options.wait)
      << "; waits by each method: " << report.options.count << "\n\n";
  print_summary(out, report);
  out << '\n';
  print_histogram(out, report);
  out << '\n';
  std::vector<Row> legend;
  legend.reserve(report.methods.size());
  for (const Method& method : report.methods) {
    legend.push_back({method.name, method.description});
  }
  print_table(out, legend, "l");
}

}  // namespace tool::precision
