#include "compare/workloads.hpp"

#include <algorithm>

#include "compare/contender.hpp"
#include "compare/load.hpp"
#include "workloads/longest_tick.hpp"
#include "workloads/memory.hpp"
#include "workloads/throughput.hpp"

namespace tool::compare {
namespace {

using namespace std::chrono_literals;
using bench::Millis;

struct Job {
  bench::Cell cell;
  const Options& options;
  Reporter& reporter;
};

/// Calls `round(is_first)` once, and again as long as that is quick.
template <class Round>
void repeat_while_quick(const Job& job, Round round) {
  constexpr int most_rounds = 5;
  const Duration quick = std::min<Duration>(250ms, job.options.cap / 4);
  const bench::Stopwatch stopwatch;
  round(true);
  job.reporter.conclude(Status::complete);
  for (int done = 1; done < most_rounds && stopwatch.nanoseconds() < quick.count(); ++done) {
    round(false);
  }
}

void load(const Job& job) {
  const LoadPlan plan{job.options.load, job.cell.timers};
  repeat_while_quick(job, [&](bool first) {
    run_load(plan, first && job.cell.timers >= fewest_timers_to_weigh, job.reporter);
  });
}

using Benchmark = bench::Result (*)(const bench::Cell&);

template <Benchmark benchmark>
void per_operation(const Job& job) {
  repeat_while_quick(job, [&](bool first) {
    const double cost = benchmark(job.cell).figures.at("ns_per_op");
    // The first round replaces a sample.
    first ? job.reporter.set(Figure::operation, cost) : job.reporter.offer(Figure::operation, cost);
  });
}

/// A short run comes first, so that a scheme too slow for the whole still has a figure.
template <Benchmark benchmark>
void with_sample(const Job& job) {
  bench::Cell sample = job.cell;
  sample.operations = 10'000;
  sample.drain = false;
  job.reporter.set(Figure::operation, benchmark(sample).figures.at("ns_per_op"));
  per_operation<benchmark>(job);
}

/// The benchmark's own check needs exact ticks. With late ones, a refresh may still reach a timer
/// that would have expired, so fewer run.
bench::Result refresh(const bench::Cell& cell) {
  if (Managed::chosen.overtime == Millis{}) {
    return bench::refresh<Managed>(cell);
  }
  Managed::chosen.overtime_at = 0;
  const bench::DelayRange timeout = bench::idle_timeout(cell);
  const std::vector<std::uint32_t> picks = bench::plan_refresh(cell);
  const std::size_t per_tick = bench::refreshes_per_tick(cell);
  bench::Trial<Managed> trial{bench::setup_for(cell, timeout)};
  trial.start_all(bench::plan_population(cell, timeout));
  const std::int64_t taken = trial.time_steps(picks, per_tick, [&](Managed& timers, auto timer) {
    timers.refresh(timer, Millis{timeout.longest});
  });
  const std::uint64_t most = bench::detail::count_expiries(cell, picks, per_tick);
  bench::check_fired(trial.fired(), std::min(trial.fired(), most));
  return bench::cost_per_operation(taken, picks.size());
}

void longest_tick(const Job& job) {
  repeat_while_quick(job, [&](bool) {
    std::int64_t longest = 0;
    for (const auto& [kind, ticks] : bench::tick_spread<Managed>(job.cell).series) {
      longest = std::max(longest, ticks.empty() ? 0 : std::ranges::max(ticks));
    }
    job.reporter.offer(Figure::longest, static_cast<double>(longest));
  });
}

void memory(const Job& job) {
  const bench::Result result = bench::memory<Managed>(job.cell);
  if (job.cell.timers >= fewest_timers_to_weigh) {
    job.reporter.set(Figure::bytes, result.figures.at("bytes_fresh"));
    job.reporter.set(Figure::churned, result.figures.at("bytes_churned"));
  }
  job.reporter.conclude(Status::complete);
}

struct Workload {
  std::string_view name;
  void (*run)(const Job&);
};

constexpr auto workloads = std::to_array<Workload>({
    {described_load, load},
    {"add-cancel", with_sample<bench::add_cancel<Managed>>},
    {"churn", with_sample<bench::churn<Managed>>},
    {"refresh", with_sample<refresh>},
    {"burst", per_operation<bench::burst<Managed>>},
    {"lifecycle", per_operation<bench::lifecycle<Managed>>},
    {"periodic", per_operation<bench::periodic<Managed>>},
    {"longest-tick", longest_tick},
    {"memory", memory},
});

}  // namespace

std::vector<std::string> workload_names() {
  std::vector<std::string> names;
  names.reserve(workloads.size());
  for (const Workload& workload : workloads) {
    names.emplace_back(workload.name);
  }
  return names;
}

void measure(const Cell& cell, const Options& options, Reporter& reporter) {
  const Job job{{.timers = cell.timers}, options, reporter};
  // The benchmark counts callbacks once its longest delay is over, so a late scheme gets its due
  // then.
  Managed::chosen = {cell.scheme, 0, allowed_lateness(cell.scheme, Millis{job.cell.horizon})};
  if (Managed::chosen.overtime != Millis{}) {
    Managed::chosen.overtime_at = job.cell.horizon;
  }
  std::ranges::find(workloads, cell.workload, &Workload::name)->run(job);
}

}  // namespace tool::compare
