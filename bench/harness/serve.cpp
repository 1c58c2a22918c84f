#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "harness/menu.hpp"

namespace bench {
namespace {

nlohmann::json describe(const std::string& version, const Menu& menu) {
  nlohmann::json description{{"version", version}, {"build", BENCH_BUILD}};
  for (const auto& [variant, row] : menu) {
    for (const auto& entry : row) {
      description["variants"][variant].push_back(entry.first);
    }
  }
  return description;
}

nlohmann::json run(const Menu& menu, const std::string& variant, const std::string& workload,
                   const Cell& cell) {
  if (!menu.contains(variant) || !menu.at(variant).contains(workload)) {
    throw std::invalid_argument("no workload '" + workload + "' in the variant '" + variant +
                                "'; --list shows what there is");
  }
  const Result result = menu.at(variant).at(workload)(cell);
  return {{"figures", result.figures}, {"series", result.series}};
}

}  // namespace

int serve(int argc, char** argv, const std::string& version, const Menu& menu) {
  bool list = false;
  std::string workload;
  std::string variant;
  Cell cell{.timers = 100'000};

  CLI::App app{"Runs one cell of the benchmark and prints its result as JSON."};
  app.option_defaults()->always_capture_default();
  app.add_flag("--list", list, "List the variants and their workloads");
  app.add_option("workload", workload, "The workload to run");
  app.add_option("--variant", variant, "An idiom other than the usual one");
  app.add_option("-n,--timers", cell.timers, "Live timers")->check(CLI::Range(0, 100'000'000));
  app.add_option("--operations", cell.operations, "Timed operations or waits; 0 for the usual")
      ->check(CLI::Range(0, 1'000'000'000));
  app.add_option("--horizon", cell.horizon, "The longest delay, in ms")
      ->check(CLI::Range(120, 3'600'000));
  app.add_flag("--drain,!--no-drain", cell.drain, "Afterwards, run and count the timers left");
  CLI11_PARSE(app, argc, argv);

  try {
    std::cout << (list ? describe(version, menu) : run(menu, variant, workload, cell)) << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << argv[0] << ": " << error.what() << '\n';
    return 1;
  }
}

}  // namespace bench
