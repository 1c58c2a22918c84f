#pragma once

// Puts families of workloads on a row, under the names that the driver knows.

#include <chrono>
#include <string>
#include <utility>

#include "harness/menu.hpp"
#include "workloads/cross_thread.hpp"
#include "workloads/lateness.hpp"
#include "workloads/longest_tick.hpp"
#include "workloads/memory.hpp"
#include "workloads/throughput.hpp"

namespace bench {

/// Adds `name`, and `name-scattered` with each timer inside an owner of its own.
inline void add_with_scattered(Row& row, const std::string& name, const Workload& workload) {
  row[name] = workload;
  row[name + "-scattered"] = [workload](Cell cell) {
    cell.owner_bytes = 256;
    return workload(cell);
  };
}

inline Workload on_real_clock(Workload workload) {
  return [workload = std::move(workload)](Cell cell) {
    cell.real_clock = true;
    return workload(cell);
  };
}

/// Adds `name-real` for each of the row's workloads that can run on the real clock.
inline void add_real_clock(Row& row) {
  for (const std::string name :
       {"add-cancel", "churn", "churn-scattered", "refresh", "refresh-scattered", "wakeups"}) {
    if (row.contains(name)) {
      row[name + "-real"] = on_real_clock(row[name]);
    }
  }
}

template <Refreshing C>
void add_refresh(Row& row) {
  add_with_scattered(row, "refresh", refresh<C>);
}

template <Refreshing C>
void add_longest_tick(Row& row) {
  row["tick-spread"] = tick_spread<C>;
  row["tick-one-duration"] = tick_one_duration<C>;
  row["tick-one-deadline"] = tick_one_deadline<C>;
  row["tick-one-slot"] = tick_one_slot<C>;
  row["tick-all-touched"] = tick_all_touched<C>;
}

/// Adds every workload that runs in virtual time. `Stored` stands in for `C` where memory is
/// measured, and `Periodic` where timers repeat.
template <Refreshing C, Sized Stored = C, Repeating Periodic = C>
void add_virtual_time(Row& row) {
  row["add-cancel"] = add_cancel<C>;
  add_with_scattered(row, "churn", churn<C>);
  add_refresh<C>(row);
  row["burst"] = burst<C>;
  add_with_scattered(row, "lifecycle", lifecycle<C>);
  row["periodic"] = periodic<Periodic>;
  add_longest_tick<C>(row);
  row["memory"] = memory<Stored>;
  row["footprint"] = footprint<Stored>;
}

template <SharedLoop L>
void add_cross_thread(Row& row) {
  row["cross-thread"] = cross_thread<L, 1>;
  row["cross-thread-window"] = cross_thread<L, 10'000>;
}

inline constexpr Micros io_period{330};

template <Loop L>
Workload lateness_in(Scenario scenario) {
  return [scenario](const Cell& cell) { return lateness<L>(cell, scenario); };
}

/// Adds the scenario in which a loop's cached time is stale when the next wait is asked for.
template <Loop L>
void add_lateness_after_work(Row& row) {
  row["lateness-work-1ms"] = lateness_in<L>({Millis{1}, io_period, Micros{500}});
}

template <Loop L>
void add_lateness(Row& row) {
  row["lateness-idle-100us"] = lateness_in<L>({Micros{100}});
  row["lateness-idle-1ms"] = lateness_in<L>({Millis{1}});
  row["lateness-idle-10ms"] = lateness_in<L>({Millis{10}});
  row["lateness-io-1ms"] = lateness_in<L>({Millis{1}, io_period});
  add_lateness_after_work<L>(row);
}

}  // namespace bench
