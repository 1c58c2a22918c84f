// tickwheel's pooled timers, which a TimerId names.

#include "contenders/tickwheel_adapters.hpp"
#include "harness/rows.hpp"
#include "workloads/wakeups.hpp"

namespace bench {
namespace {

using Ids = TickwheelIds<>;

Menu menu() {
  Menu menu;
  add_virtual_time<Ids, TickwheelIds<WideCount>>(menu[""]);
  menu[""]["wakeups"] = wakeups<WithFineTicks<Ids>>;
  add_real_clock(menu[""]);
  menu["cold-pool"]["lifecycle"] = lifecycle<Ids, Storage::cold>;
  menu["used-pool"]["lifecycle"] = lifecycle<Ids, Storage::used>;
  add_longest_tick<WithBudget<Ids>>(menu["budget"]);
  return menu;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::serve(argc, argv, BENCH_VERSION, bench::menu()); }
