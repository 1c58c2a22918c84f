#pragma once

// The workloads for maps whose entries expire.

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <stdexcept>
#include <unordered_set>
#include <vector>

#include "workloads/throughput.hpp"

namespace bench {

using Key = std::uint64_t;

/// `set` adds or replaces an entry. `get` tells whether there is a live one, and `touch` also
/// postpones it by the `ttl` that it was set with. Each entry that expires calls the callback.
template <class M>
concept TimedMap =
    std::constructible_from<M, const Setup&> && requires(M map, Key key, Millis ttl) {
      map.set(key, ttl);
      { map.get(key) } -> std::same_as<bool>;
      { map.touch(key, ttl) } -> std::same_as<bool>;
      map.erase(key);
      map.tick();
    };

namespace detail {

/// A map as a contender whose timers are its keys.
template <TimedMap M>
struct Keyed : M {
  using M::M;

  void start(std::size_t key, Millis ttl) { M::set(key, ttl); }
  void cancel(std::size_t key) { M::erase(key); }
};

/// Times each call, and gives the longest of every thousand.
template <class Call>
std::vector<std::int64_t> longest_calls(std::size_t calls, Call call) {
  constexpr std::size_t calls_per_entry = 1'000;
  std::vector<std::int64_t> longest((calls + calls_per_entry - 1) / calls_per_entry);
  for (std::size_t index = 0; index < calls; ++index) {
    const Stopwatch stopwatch;
    call(index);
    std::int64_t& entry = longest[index / calls_per_entry];
    entry = std::max(entry, stopwatch.nanoseconds());
  }
  return longest;
}

inline double per_operation(std::int64_t nanoseconds, std::size_t operations) {
  return cost_per_operation(nanoseconds, operations).figures.begin()->second;
}

/// The best of as many rounds as fit in a tenth of a second.
template <TimedMap M>
double cost_of_adding_multiples(const Cell& cell, Key stride) {
  constexpr std::int64_t patience_ns = 100'000'000;
  std::int64_t best = std::numeric_limits<std::int64_t>::max();
  const Stopwatch all_rounds;
  do {
    Trial<Keyed<M>> trial{setup_for(cell, idle_timeout(cell))};
    const Stopwatch stopwatch;
    for (Key index = 0; index < cell.timers; ++index) {
      trial.contender().set(index * stride, Millis{1});
    }
    best = std::min(best, stopwatch.nanoseconds());
    if (!trial.contender().get(0)) {
      throw std::runtime_error("a key is missing");
    }
  } while (all_rounds.nanoseconds() < patience_ns);
  return per_operation(best, cell.timers);
}

}  // namespace detail

/// On the real clock: adds the keys 0 to N - 1, and then gets, touches and sets random ones.
template <TimedMap M>
Result map_operations(Cell cell) {
  constexpr Millis ttl{3'600'000};  // Nothing expires, however slow the run.
  cell.real_clock = true;
  const Plan population = plan_population(cell, idle_timeout(cell));
  const auto picks = plan_picks(cell.operations_or(usual_operations), cell.timers);
  Trial<detail::Keyed<M>> trial{setup_for(cell, idle_timeout(cell))};

  Result result;
  const auto measure = [&](const char* figure, const auto& steps, auto operate) {
    result.figures[figure] =
        detail::per_operation(trial.time_steps(steps, operations_per_tick, operate), steps.size());
  };
  std::size_t found = 0;
  measure("add_ns", population, [&](M& map, Step step) { map.set(step.timer, ttl); });
  measure("get_ns", picks, [&](M& map, Key key) { found += map.get(key) ? 1U : 0U; });
  measure("touch_ns", picks, [&](M& map, Key key) { found += map.touch(key, ttl) ? 1U : 0U; });
  measure("set_ns", picks, [&](M& map, Key key) { map.set(key, ttl); });
  if (found != 2 * picks.size()) {
    throw std::runtime_error("a key is missing");
  }
  check_fired(trial.fired(), 0);
  return result;
}

/// Adds N keys of any ttl, erases a random half, and ticks until the rest have expired.
template <TimedMap M>
Result map_longest_call(const Cell& cell) {
  const Plan population = plan_population(cell, any_delay(cell));
  const Plan victims = shuffled(population);
  const std::size_t erased = cell.timers / 2;
  Trial<detail::Keyed<M>> trial{setup_for(cell, any_delay(cell))};
  M& map = trial.contender();

  Result result;
  result.series["add"] = detail::longest_calls(
      cell.timers, [&](std::size_t key) { map.set(key, population[key].delay()); });
  result.series["erase"] =
      detail::longest_calls(erased, [&](std::size_t index) { map.erase(victims[index].timer); });
  result.series["tick"] = detail::longest_calls(cell.horizon, [&](std::size_t) { map.tick(); });
  check_fired(trial.fired(), cell.timers - erased);
  return result;
}

/// Adds N consecutive keys, and N that share a bucket in a table that does not mix its hashes.
template <TimedMap M>
Result map_colliding_keys(const Cell& cell) {
  std::unordered_set<Key> standard;
  for (Key key = 0; key < cell.timers; ++key) {
    standard.insert(key);
  }
  Result result;
  result.figures["consecutive_ns"] = detail::cost_of_adding_multiples<M>(cell, 1);
  result.figures["bucket_multiples_ns"] =
      detail::cost_of_adding_multiples<M>(cell, standard.bucket_count());
  result.figures["power_multiples_ns"] = detail::cost_of_adding_multiples<M>(cell, Key{1} << 32U);
  return result;
}

}  // namespace bench
