#pragma once

// The workloads that time each tick by itself, to find the longest pause that a loop would see.
// They are deterministic: entry k of a series is the same work in every run.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "workloads/trial.hpp"

namespace bench {

/// Times ticks. Under a budget, each call that a tick takes is an entry of its own.
template <Contender C>
class TickLog {
 public:
  explicit TickLog(Trial<C>& trial) : trial_(trial) {}

  void run_ticks(std::size_t ticks) {
    for (; ticks > 0; --ticks) {
      run_tick();
    }
  }

  /// Spreads `operate(step)` evenly over `ticks` ticks. Only the ticks are timed.
  template <class Operate>
  void run_ticks_with(std::size_t ticks, const Plan& plan, Operate operate) {
    std::size_t done = 0;
    for (std::size_t tick = 1; tick <= ticks; ++tick) {
      for (; done < plan.size() * tick / ticks; ++done) {
        operate(plan[done]);
      }
      run_tick();
    }
  }

  /// "quiet_ticks" are those in which no timer was due: all their time is upkeep.
  Result finish(const Cell& cell) const {
    check_fired(trial_.fired(), cell.timers);
    return {.figures = {}, .series = {{"quiet_ticks", quiet_}, {"firing_ticks", firing_}}};
  }

 private:
  void run_tick() {
    C& contender = trial_.contender();
    const std::uint64_t fired_before = trial_.fired();
    calls_.clear();
    time_call([&] { contender.tick(); });
    if constexpr (Budgeted<C>) {
      while (contender.unfinished()) {
        time_call([&] { contender.resume(); });
      }
    }
    std::vector<std::int64_t>& log = trial_.fired() == fired_before ? quiet_ : firing_;
    log.insert(log.end(), calls_.begin(), calls_.end());
  }

  template <class Call>
  void time_call(Call call) {
    const Stopwatch stopwatch;
    call();
    observe(trial_);
    calls_.push_back(stopwatch.nanoseconds());
  }

  Trial<C>& trial_;
  std::vector<std::int64_t> calls_;
  std::vector<std::int64_t> quiet_;
  std::vector<std::int64_t> firing_;
};

namespace detail {

template <Contender C>
Result start_and_run_out(const Cell& cell, DelayRange delays) {
  Trial<C> trial{setup_for(cell, delays)};
  trial.start_all(plan_population(cell, delays));
  TickLog log{trial};
  log.run_ticks(delays.longest);
  return log.finish(cell);
}

}  // namespace detail

/// The lifecycle workload: deadlines are spread evenly.
template <Contender C>
Result tick_spread(const Cell& cell) {
  return detail::start_and_run_out<C>(cell, any_delay(cell));
}

template <Contender C>
Result tick_one_deadline(const Cell& cell) {
  return detail::start_and_run_out<C>(cell, idle_timeout(cell));
}

/// All deadlines lie in one aligned run of 256 ticks.
template <Contender C>
Result tick_one_slot(const Cell& cell) {
  constexpr std::uint32_t slot_ticks = 256;
  const std::uint32_t first = (cell.horizon / 2 / slot_ticks + 1) * slot_ticks;
  return detail::start_and_run_out<C>(cell, {first, first + slot_ticks - 1});
}

/// Timeouts of one duration arrive at a steady rate, for a third of that duration.
template <Contender C>
Result tick_one_duration(const Cell& cell) {
  const DelayRange timeout = idle_timeout(cell);
  Trial<C> trial{setup_for(cell, timeout)};
  TickLog log{trial};
  log.run_ticks_with(timeout.longest / 3, plan_population(cell, timeout),
                     [&](Step step) { trial.contender().start(step.timer, step.delay()); });
  log.run_ticks(timeout.longest);
  return log.finish(cell);
}

/// Timeouts start together and are each refreshed once, in random order, during the middle third
/// of their duration. None is due when their first deadline comes up.
template <Refreshing C>
Result tick_all_touched(const Cell& cell) {
  const DelayRange timeout = idle_timeout(cell);
  const Plan plan = plan_population(cell, timeout);
  Setup setup = setup_for(cell, timeout);
  setup.starts += plan.size();
  Trial<C> trial{setup};
  trial.start_all(plan);
  TickLog log{trial};
  log.run_ticks(timeout.longest / 3);
  log.run_ticks_with(timeout.longest / 3, shuffled(plan),
                     [&](Step step) { trial.contender().refresh(step.timer, step.delay()); });
  log.run_ticks(timeout.longest);
  return log.finish(cell);
}

}  // namespace bench
