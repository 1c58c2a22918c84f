// tickwheel's Timer, which lives inside its owner.

#include "contenders/tickwheel_adapters.hpp"
#include "harness/rows.hpp"
#include "workloads/wakeups.hpp"

namespace bench {
namespace {

using Timers = TickwheelTimers<>;

/// Reads the clock once a tick and passes that to `touch`, as libev and libuv do by themselves.
class TimersWithCachedNow : public Timers {
 public:
  using Timers::Timers;

  void tick() {
    Timers::tick();
    now_ = wheel.now();
  }

  void refresh(std::size_t timer, Millis delay) {
    if (!timers[timer].touch(now_)) {
      start(timer, delay);
    }
  }

 private:
  tickwheel::TimePoint now_ = wheel.now();
};

Menu menu() {
  Menu menu;
  add_virtual_time<Timers, TickwheelTimers<WideCount>>(menu[""]);
  menu[""]["wakeups"] = wakeups<WithFineTicks<Timers>>;
  add_real_clock(menu[""]);
  menu["cached-now"]["refresh-real"] = on_real_clock(refresh<TimersWithCachedNow>);
  menu["fine-ticks"]["churn-real"] = on_real_clock(churn<WithFineTicks<Timers>>);
  menu["fine-ticks"]["refresh-real"] = on_real_clock(refresh<WithFineTicks<Timers>>);
  add_longest_tick<WithBudget<Timers>>(menu["budget"]);
  return menu;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::serve(argc, argv, BENCH_VERSION, bench::menu()); }
