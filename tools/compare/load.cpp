#include "compare/load.hpp"

#include <algorithm>
#include <cmath>

#include "compare/contender.hpp"
#include "workloads/memory.hpp"
#include "workloads/trial.hpp"

namespace tool::compare {
namespace {

using namespace std::chrono_literals;
using bench::Millis;
using bench::Plan;
using bench::Step;
using bench::Stopwatch;
using Trial = bench::Trial<Managed>;

constexpr Millis longest_pause{1'000};
/// Fewer ticks than this take too little time to measure.
constexpr Millis shortest_useful_pause{50};

std::uint32_t in_ms(Duration duration) { return static_cast<std::uint32_t>(duration / 1ms); }

Millis pause_before(std::uint32_t shortest_delay) {
  return std::min(longest_pause, Millis{shortest_delay / 2});
}

Plan first_share(Plan plan, double share) {
  plan.resize(static_cast<std::size_t>(std::llround(share * static_cast<double>(plan.size()))));
  return plan;
}

std::vector<LoadPlan::Expiry> expiries_of(const LoadPlan& plan) {
  constexpr Millis never{};
  std::vector<Millis> deadlines(plan.starts.size());
  for (const Step step : plan.starts) {
    deadlines[step.timer] = step.delay();
  }
  for (const Step step : plan.refreshes) {
    deadlines[step.timer] = plan.pause + step.delay();
  }
  for (const Step step : plan.stops) {
    deadlines[step.timer] = never;
  }
  std::erase(deadlines, never);
  std::ranges::sort(deadlines);

  std::vector<LoadPlan::Expiry> expiries;
  for (std::size_t due = 1; due <= deadlines.size(); ++due) {
    if (due == deadlines.size() || deadlines[due] != deadlines[due - 1]) {
      expiries.push_back({deadlines[due - 1], due});
    }
  }
  return expiries;
}

bench::Setup setup_for(const LoadPlan& plan) {
  return bench::setup_for({.timers = plan.starts.size()}, plan.delays);
}

void report_mean(Reporter& reporter, Figure figure, std::int64_t taken, std::size_t count) {
  if (count != 0) {
    reporter.offer(figure, static_cast<double>(taken) / static_cast<double>(count));
  }
}

template <class Operate>
std::int64_t time_phase(const Plan& steps, Figure figure, Reporter& reporter, Operate operate) {
  const Stopwatch stopwatch;
  for (const Step step : steps) {
    operate(step);
  }
  const std::int64_t taken = stopwatch.nanoseconds();
  report_mean(reporter, figure, taken, steps.size());
  return taken;
}

/// A scheme that scans its timers in each tick gets fewer ticks, to leave time for the rest.
void time_quiet_ticks(Trial& trial, Millis pause, Reporter& reporter) {
  constexpr Duration enough = 50ms;
  const auto most = static_cast<std::size_t>(pause.count());
  std::size_t ticks = 0;
  std::int64_t taken = 0;
  for (const Stopwatch stopwatch; ticks < most && taken < enough.count();) {
    const std::size_t batch = std::min(3 * ticks + 1, most - ticks);
    trial.run_ticks(batch);
    ticks += batch;
    taken = stopwatch.nanoseconds();
  }
  bench::check_fired(trial.fired(), 0);
  report_mean(reporter, Figure::tick, taken, ticks);
}

/// For a load with too few quiet ticks of its own: the same timers, with the shortest delays
/// raised.
void time_quiet_ticks_apart(const LoadPlan& plan, Reporter& reporter) {
  const std::uint32_t shortest = in_ms(2 * shortest_useful_pause);
  Trial trial{setup_for(plan)};
  for (const Step step : plan.starts) {
    trial.contender().start(step.timer, Millis{std::max(step.delay_ms, shortest)});
  }
  time_quiet_ticks(trial, pause_before(shortest), reporter);
}

/// Advances only to ticks in which something is due, as a loop that sleeps in between would.
std::int64_t time_expiries(Trial& trial, const LoadPlan& plan, Reporter& reporter) {
  const Millis longest{plan.delays.longest};
  const Millis lateness = allowed_lateness(Managed::chosen.scheme, longest);
  const Stopwatch stopwatch;
  for (const auto& [time, due] : plan.expiries) {
    trial.contender().advance_to(time);
    if (lateness == Millis{} || trial.fired() > due) {
      bench::check_fired(trial.fired(), due);
    }
  }
  // On to the end, where a timer that was cancelled in vain would show.
  trial.contender().advance_to(plan.pause + longest + lateness);
  const std::int64_t taken = stopwatch.nanoseconds();
  bench::check_fired(trial.fired(), plan.starts.size() - plan.stops.size());
  report_mean(reporter, Figure::expiry, taken, trial.fired());
  return taken;
}

}  // namespace

LoadPlan::LoadPlan(const Load& load, std::size_t timers)
    : delays{in_ms(load.delays.shortest), in_ms(load.delays.longest)},
      starts{bench::plan_population({.timers = timers}, delays)},
      pause{pause_before(delays.shortest)},
      refreshes{bench::shuffled(starts)},
      stops{first_share(bench::shuffled(refreshes), load.cancelled)} {
  refreshes = first_share(std::move(refreshes), load.refreshed);
  bench::Random random{bench::Seed::operations};
  for (Step& step : refreshes) {
    step.delay_ms = bench::DelayRange{step.delay_ms, delays.longest}.draw(random);
  }
  expiries = expiries_of(*this);
}

void run_load(const LoadPlan& plan, bool weigh, Reporter& reporter) {
  const double resident_before = weigh ? bench::resident_bytes() : 0;
  Trial trial{setup_for(plan)};
  Managed& timers = trial.contender();

  std::int64_t total = time_phase(plan.starts, Figure::start, reporter,
                                  [&](Step step) { timers.start(step.timer, step.delay()); });
  if (weigh) {
    const double held =
        bench::resident_bytes() - resident_before - static_cast<double>(timers.slots().bytes());
    reporter.set(Figure::bytes, held / static_cast<double>(plan.starts.size()));
  }
  const bool long_pause = plan.pause >= shortest_useful_pause;
  if (long_pause) {
    time_quiet_ticks(trial, plan.pause, reporter);
  }
  timers.advance_to(plan.pause);
  total += time_phase(plan.refreshes, Figure::refresh, reporter,
                      [&](Step step) { timers.refresh(step.timer, step.delay()); });
  total +=
      time_phase(plan.stops, Figure::stop, reporter, [&](Step step) { timers.cancel(step.timer); });
  total += time_expiries(trial, plan, reporter);
  report_mean(reporter, Figure::total, total, plan.starts.size());
  if (!long_pause) {
    time_quiet_ticks_apart(plan, reporter);
  }
  reporter.set_fired(trial.fired());
}

}  // namespace tool::compare
