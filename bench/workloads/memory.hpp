#pragma once

// Memory as the kernel sees it, so that allocator overhead and spare capacity count.

#include <malloc.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <memory>
#include <stdexcept>
#include <string>

#include "workloads/throughput.hpp"

namespace bench {

/// A 16-byte callable, for contenders that store one. A C library's is a function and a pointer.
struct WideCount {
  explicit WideCount(Count count) : fired(count.fired) {}
  void operator()() const noexcept { *fired += increment; }

  std::uint64_t* fired;
  std::uint64_t increment = 1;
};

/// Resident anonymous bytes, once the allocator has handed back the pages that are free.
inline double resident_bytes() {
  malloc_trim(0);
  std::ifstream rollup{"/proc/self/smaps_rollup"};
  for (std::string word; rollup >> word;) {
    if (double kibibytes = 0; word == "Anonymous:" && rollup >> kibibytes) {
      return kibibytes * 1024;
    }
  }
  throw std::runtime_error("cannot read the resident size from /proc/self/smaps_rollup");
}

/// Bytes per live timer, fresh and after churn, and what is still held once all have run.
template <Sized C>
Result memory(const Cell& cell) {
  constexpr std::size_t idle_ticks = 1'000;
  const Plan population = plan_population(cell, long_delay(cell));
  const Plan churn_plan = plan_churn(cell);
  Setup setup = setup_for(cell, long_delay(cell));
  setup.preallocate = false;

  const double before = resident_bytes();
  const auto trial = std::make_unique<Trial<C>>(setup);
  const auto slots = static_cast<double>(trial->contender().slots().bytes());
  const auto per_timer = [&] {
    return (resident_bytes() - before - (C::slots_hold_ids ? slots : 0)) /
           static_cast<double>(cell.timers);
  };

  Result result;
  trial->start_all(population);
  result.figures["bytes_fresh"] = per_timer();
  time_churn(*trial, churn_plan);
  result.figures["bytes_churned"] = per_timer();
  trial->run_ticks(cell.horizon + idle_ticks);
  check_fired(trial->fired(), cell.timers);
  // The slots are the caller's to free.
  result.figures["kib_after_peak"] = (resident_bytes() - before - slots) / 1024;
  return result;
}

/// Bytes per wheel or loop that holds `cell.timers` timers, averaged because pages are coarse.
template <Contender C>
Result footprint(const Cell& cell) {
  const Plan population = plan_population(cell, long_delay(cell));
  Setup setup = setup_for(cell, long_delay(cell));
  setup.preallocate = false;
  const auto make_trial = [&] {
    auto trial = std::make_unique<Trial<C>>(setup);
    trial->start_all(population);
    return trial;
  };

  // The first pays for whatever a library sets up once per process.
  const auto first = make_trial();
  std::array<std::unique_ptr<Trial<C>>, 128> trials;
  const double before = resident_bytes();
  for (auto& trial : trials) {
    trial = make_trial();
  }
  Result result;
  result.figures["bytes_in_all"] = (resident_bytes() - before) / static_cast<double>(trials.size());
  first->run_ticks(cell.horizon);
  check_fired(first->fired(), cell.timers);
  return result;
}

}  // namespace bench
