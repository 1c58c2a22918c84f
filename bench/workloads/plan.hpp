#pragma once

// The random numbers of the workloads, drawn before timing starts and from fixed seeds, so that
// every contender does exactly the same work.

#include <cstddef>
#include <cstdint>
#include <random>
#include <stdexcept>
#include <utility>
#include <vector>

#include "workloads/cell.hpp"
#include "workloads/contender.hpp"

namespace bench {

enum class Seed : std::uint32_t { population = 1, operations, order };

/// The standard distributions differ between libraries; this gives the same numbers everywhere.
class Random {
 public:
  explicit Random(Seed seed) : engine_(static_cast<std::uint32_t>(seed)) {}

  std::uint32_t below(std::size_t bound) {
    if (bound == 0) {
      throw std::invalid_argument("this workload needs at least one timer");
    }
    return static_cast<std::uint32_t>(((engine_() >> 32U) * bound) >> 32U);
  }

 private:
  std::mt19937_64 engine_;
};

/// Delays in ms, both ends included.
struct DelayRange {
  std::uint32_t shortest;
  std::uint32_t longest;

  std::uint32_t draw(Random& random) const {
    return shortest + random.below(longest - shortest + 1);
  }
};

inline DelayRange any_delay(const Cell& cell) { return {1, cell.horizon}; }
inline DelayRange long_delay(const Cell& cell) { return {cell.horizon / 2, cell.horizon}; }
inline DelayRange idle_timeout(const Cell& cell) { return {cell.horizon / 2, cell.horizon / 2}; }

struct Step {
  std::uint32_t timer;
  std::uint32_t delay_ms;

  Millis delay() const { return Millis{delay_ms}; }
};

using Plan = std::vector<Step>;

inline Plan shuffled(Plan plan) {
  Random random{Seed::order};
  for (std::size_t left = plan.size(); left > 1; --left) {
    std::swap(plan[left - 1], plan[random.below(left)]);
  }
  return plan;
}

/// Every timer once. Owners come in random order, as they would from a heap in use.
inline Plan plan_population(const Cell& cell, DelayRange delays) {
  Random random{Seed::population};
  Plan plan(cell.timers);
  for (std::uint32_t timer = 0; timer < plan.size(); ++timer) {
    plan[timer] = {timer, delays.draw(random)};
  }
  if (cell.owner_bytes != 0) {
    return shuffled(std::move(plan));
  }
  return plan;
}

/// `count` steps, each on any of `timers` timers.
inline Plan plan_operations(std::size_t count, std::size_t timers, DelayRange delays) {
  Random random{Seed::operations};
  Plan plan(count);
  for (Step& step : plan) {
    step = {random.below(timers), delays.draw(random)};
  }
  return plan;
}

/// `count` picks among `timers` timers.
inline std::vector<std::uint32_t> plan_picks(std::size_t count, std::size_t timers) {
  Random random{Seed::operations};
  std::vector<std::uint32_t> picks(count);
  for (std::uint32_t& pick : picks) {
    pick = random.below(timers);
  }
  return picks;
}

}  // namespace bench
