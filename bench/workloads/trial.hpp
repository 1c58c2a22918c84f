#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "workloads/cell.hpp"
#include "workloads/contender.hpp"
#include "workloads/plan.hpp"
#include "workloads/stopwatch.hpp"

namespace bench {

/// The setup for `cell`'s timers, each started once with one of `delays`.
inline Setup setup_for(const Cell& cell, DelayRange delays) {
  return {.timers = cell.timers,
          .starts = cell.timers,
          .shared_delay = Millis{delays.shortest == delays.longest ? delays.longest : 0},
          .owner_bytes = cell.owner_bytes,
          .real_clock = cell.real_clock};
}

/// A contender with the counter that its callbacks increment, and the steps that workloads share.
template <Contender C>
class Trial {
 public:
  explicit Trial(const Setup& setup) : contender_(counted(setup)) {}

  C& contender() { return contender_; }
  std::uint64_t fired() const { return fired_; }

  // The timed loops are flattened, so that no contender pays for a call into its own adapter.
  [[gnu::flatten]] void start_all(const Plan& plan) {
    for (const Step step : plan) {
      contender_.start(step.timer, step.delay());
      observe(contender_);
    }
  }

  void run_ticks(std::size_t ticks) {
    for (; ticks > 0; --ticks) {
      contender_.tick();
      observe(contender_);
    }
  }

  /// Calls `operate(contender, step)` for each step, with a tick after every `per_tick` of them.
  /// Returns the nanoseconds taken.
  template <class Item, class Operate>
  [[gnu::flatten]] std::int64_t time_steps(const std::vector<Item>& steps, std::size_t per_tick,
                                           Operate operate) {
    const Item* step = steps.data();
    const Stopwatch stopwatch;
    for (std::size_t left = steps.size(); left > 0;) {
      const std::size_t batch = std::min(left, per_tick);
      for (const Item* const end = step + batch; step != end; ++step) {
        operate(contender_, *step);
        observe(contender_);
      }
      left -= batch;
      contender_.tick();
    }
    return stopwatch.nanoseconds();
  }

 private:
  Setup counted(Setup setup) {
    setup.callback = Count{&fired_};
    return setup;
  }

  std::uint64_t fired_ = 0;
  C contender_;
};

}  // namespace bench
