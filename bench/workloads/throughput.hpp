#pragma once

// The workloads whose figure is nanoseconds per operation.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <vector>

#include "workloads/trial.hpp"

namespace bench {

inline constexpr std::size_t usual_operations = 1'000'000;
inline constexpr std::size_t operations_per_tick = 1'000;

namespace detail {

/// For workloads that end before any of their `cell.timers` long timers is due.
template <Contender C>
void check_all_still_waiting(Trial<C>& trial, const Cell& cell, const Stopwatch& since_setup) {
  if (cell.real_clock) {
    // A peer's coarse clock may lag, and a stalled process may really reach a deadline.
    const Millis surely_silent{long_delay(cell).shortest / 2};
    if (std::chrono::nanoseconds{since_setup.nanoseconds()} < surely_silent) {
      check_fired(trial.fired(), 0);
    }
    return;
  }
  check_fired(trial.fired(), 0);
  if (cell.drain) {
    trial.run_ticks(cell.horizon);
    check_fired(trial.fired(), cell.timers);
  }
}

/// At least one per timer: fewer would mostly meet timers that still lie as they were first added.
inline std::size_t operations_before_first_deadline(const Cell& cell) {
  const std::size_t operations = cell.operations_or(std::max(usual_operations, cell.timers));
  if (operations / operations_per_tick + 1 >= long_delay(cell).shortest) {
    throw std::invalid_argument("so many operations would outlast the shortest delay");
  }
  return operations;
}

/// How many idle timeouts expire under `picks`, worked out without any timer structure.
inline std::uint64_t count_expiries(const Cell& cell, const std::vector<std::uint32_t>& picks,
                                    std::size_t per_tick) {
  const std::uint32_t timeout = idle_timeout(cell).longest;
  std::vector<std::uint32_t> deadlines(cell.timers, timeout);
  std::uint64_t expiries = 0;
  std::uint32_t now = 0;
  for (std::size_t first = 0; first < picks.size(); first += per_tick, ++now) {
    for (std::size_t pick = first; pick < std::min(first + per_tick, picks.size()); ++pick) {
      expiries += deadlines[picks[pick]] <= now ? 1U : 0U;
      deadlines[picks[pick]] = now + timeout;
    }
  }
  for (const std::uint32_t deadline : deadlines) {
    expiries += deadline <= now ? 1U : 0U;
  }
  return expiries;
}

}  // namespace detail

/// Adds one timer and cancels it at once, while `cell.timers` others wait.
template <Contender C>
Result add_cancel(const Cell& cell) {
  const Plan plan =
      plan_operations(detail::operations_before_first_deadline(cell), 1, any_delay(cell));
  Setup setup = setup_for(cell, any_delay(cell));
  setup.timers += 1;
  setup.starts += plan.size();
  const Stopwatch since_setup;
  Trial<C> trial{setup};
  trial.start_all(plan_population(cell, long_delay(cell)));

  const auto add_and_cancel = [spare = cell.timers](C& contender, Step step) {
    contender.start(spare, step.delay());
    observe(contender);
    contender.cancel(spare);
  };
  const std::int64_t taken = trial.time_steps(plan, operations_per_tick, add_and_cancel);
  detail::check_all_still_waiting(trial, cell, since_setup);
  return cost_per_operation(taken, plan.size());
}

inline Plan plan_churn(const Cell& cell) {
  return plan_operations(detail::operations_before_first_deadline(cell), cell.timers,
                         long_delay(cell));
}

template <Contender C>
std::int64_t time_churn(Trial<C>& trial, const Plan& plan) {
  return trial.time_steps(plan, operations_per_tick, [](C& contender, Step step) {
    contender.cancel(step.timer);
    observe(contender);
    contender.start(step.timer, step.delay());
  });
}

/// Cancels a random timer and adds a new one in its place.
template <Contender C>
Result churn(const Cell& cell) {
  const Plan plan = plan_churn(cell);
  Setup setup = setup_for(cell, long_delay(cell));
  setup.starts += plan.size();
  const Stopwatch since_setup;
  Trial<C> trial{setup};
  trial.start_all(plan_population(cell, long_delay(cell)));

  const std::int64_t taken = time_churn(trial, plan);
  detail::check_all_still_waiting(trial, cell, since_setup);
  return cost_per_operation(taken, plan.size());
}

/// Each timer is picked about six times per timeout.
inline std::size_t refreshes_per_tick(const Cell& cell) {
  return std::max<std::size_t>(1, cell.timers / (cell.horizon / 12));
}

/// Lasts over two timeouts, so that work which a contender puts off is paid for within the run.
inline std::vector<std::uint32_t> plan_refresh(const Cell& cell) {
  const std::size_t ticks = cell.horizon + cell.horizon / 12;
  return plan_picks(cell.operations_or(ticks * refreshes_per_tick(cell)), cell.timers);
}

/// Postpones a random idle timeout. The few that expire are started again by their next pick.
template <Refreshing C>
Result refresh(const Cell& cell) {
  const std::vector<std::uint32_t> picks = plan_refresh(cell);
  const std::size_t per_tick = cell.real_clock ? operations_per_tick : refreshes_per_tick(cell);
  Setup setup = setup_for(cell, idle_timeout(cell));
  setup.starts += picks.size();
  const Stopwatch since_setup;
  Trial<C> trial{setup};
  trial.start_all(plan_population(cell, idle_timeout(cell)));

  const std::int64_t taken = trial.time_steps(
      picks, per_tick, [timeout = setup.shared_delay](C& contender, std::uint32_t timer) {
        contender.refresh(timer, timeout);
      });
  if (cell.real_clock) {
    detail::check_all_still_waiting(trial, cell, since_setup);
  } else {
    check_fired(trial.fired(), detail::count_expiries(cell, picks, per_tick));
  }
  return cost_per_operation(taken, picks.size());
}

/// Adds N timers that are due in one tick, and runs them. One burst is too short to time well.
template <Contender C>
Result burst(const Cell& cell) {
  constexpr std::size_t bursts = 10;
  constexpr DelayRange next_tick{1, 1};
  const Plan plan = plan_population(cell, next_tick);
  Trial<C> trial{setup_for(cell, next_tick)};

  const Stopwatch stopwatch;
  for (std::size_t done = 1; done <= bursts; ++done) {
    trial.start_all(plan);
    trial.run_ticks(1);
    check_fired(trial.fired(), done * cell.timers);
  }
  return cost_per_operation(stopwatch.nanoseconds(), bursts * cell.timers);
}

/// The state of a contender's internal storage when timing starts.
enum class Storage {
  preallocated,
  cold,  ///< It grows during the run.
  used,  ///< As a first, cold run left it.
};

/// Adds N timers of any delay and ticks until all have run.
template <Contender C, Storage storage = Storage::preallocated>
Result lifecycle(const Cell& cell) {
  const Plan plan = plan_population(cell, any_delay(cell));
  Setup setup = setup_for(cell, any_delay(cell));
  setup.preallocate = storage == Storage::preallocated;
  Trial<C> trial{setup};

  std::int64_t taken = 0;
  for (std::size_t run = 1; run <= (storage == Storage::used ? 2 : 1); ++run) {
    const Stopwatch stopwatch;
    trial.start_all(plan);
    trial.run_ticks(cell.horizon);
    taken = stopwatch.nanoseconds();
    check_fired(trial.fired(), run * cell.timers);
  }
  return cost_per_operation(taken, cell.timers);
}

/// Runs N timers of 10 ms. An operation is one run of one timer.
template <Repeating C>
Result periodic(const Cell& cell) {
  constexpr std::uint32_t period = 10;
  const std::size_t ticks = cell.horizon / 6;
  Trial<C> trial{setup_for(cell, {period, period})};
  for (std::size_t timer = 0; timer < cell.timers; ++timer) {
    trial.contender().start_every(timer, Millis{period});
  }

  const Stopwatch stopwatch;
  trial.run_ticks(ticks);
  const std::int64_t taken = stopwatch.nanoseconds();
  check_fired(trial.fired(), cell.timers * (ticks / period));
  return cost_per_operation(taken, trial.fired());
}

}  // namespace bench
