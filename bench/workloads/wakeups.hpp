#pragma once

// A wheel as an event loop drives it: fine ticks, and an advance only when it asks for one.

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "workloads/trial.hpp"

namespace bench {

template <class C>
concept Tickless = Contender<C> && requires(C contender, std::size_t timer) {
  contender.start(timer, std::chrono::microseconds{});
  { contender.next_wakeup() } -> std::same_as<std::optional<std::chrono::steady_clock::time_point>>;
  contender.wake(std::chrono::steady_clock::time_point{});
};

/// Adds N timers of any number of microseconds up to the horizon, and follows `next_wakeup()`
/// until all have run. The cost is that of adding, advancing and asking; sleep is not counted.
template <Tickless C>
Result wakeups(const Cell& cell) {
  Random random{Seed::population};
  std::vector<std::chrono::microseconds> delays(cell.timers);
  for (auto& delay : delays) {
    delay = std::chrono::microseconds{1 + random.below(std::size_t{cell.horizon} * 1'000)};
  }
  Trial<C> trial{setup_for(cell, any_delay(cell))};
  C& contender = trial.contender();

  const Stopwatch adding;
  for (std::size_t timer = 0; timer < cell.timers; ++timer) {
    contender.start(timer, delays[timer]);
    observe(contender);
  }
  auto wakeup = contender.next_wakeup();
  const std::int64_t added = adding.nanoseconds();

  std::vector<std::int64_t> advances;
  while (wakeup) {
    if (cell.real_clock) {
      std::this_thread::sleep_until(*wakeup);
    }
    const Stopwatch advancing;
    contender.wake(*wakeup);
    wakeup = contender.next_wakeup();
    advances.push_back(advancing.nanoseconds());
  }
  check_fired(trial.fired(), cell.timers);

  Result result =
      cost_per_operation(std::accumulate(advances.begin(), advances.end(), added), cell.timers);
  result.figures["wakeups"] = static_cast<double>(advances.size());
  result.series["advances"] = std::move(advances);
  return result;
}

}  // namespace bench
