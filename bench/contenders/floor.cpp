// The memory floor: no timer structure at all, only one increment in a random cache line for each
// operation. The increments do not depend on each other, so their misses overlap.

#include <cstdint>
#include <vector>

#include "harness/rows.hpp"
#include "workloads/slots.hpp"

namespace bench {
namespace {

struct alignas(cache_line) Line {
  std::uint64_t touches = 0;
};

std::uint32_t timer_of(Step step) { return step.timer; }
std::uint32_t timer_of(std::uint32_t pick) { return pick; }

template <class Item>
Result touch_lines(const Cell& cell, const std::vector<Item>& steps) {
  Slots<Line> lines{setup_for(cell, any_delay(cell))};
  const Stopwatch stopwatch;
  for (const Item step : steps) {
    ++lines[timer_of(step)].touches;
  }
  observe(lines);
  const std::int64_t taken = stopwatch.nanoseconds();

  std::uint64_t touches = 0;
  lines.for_each([&](const Line& line) { touches += line.touches; });
  check_fired(touches, steps.size());
  return cost_per_operation(taken, steps.size());
}

Menu menu() {
  Row row;
  add_with_scattered(row, "churn",
                     [](const Cell& cell) { return touch_lines(cell, plan_churn(cell)); });
  add_with_scattered(row, "refresh",
                     [](const Cell& cell) { return touch_lines(cell, plan_refresh(cell)); });
  add_with_scattered(row, "lifecycle", [](const Cell& cell) {
    return touch_lines(cell, shuffled(plan_population(cell, any_delay(cell))));
  });
  return {{"", row}};
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::serve(argc, argv, "", bench::menu()); }
