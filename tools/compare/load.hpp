#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "compare/compare.hpp"
#include "compare/isolation.hpp"
#include "workloads/plan.hpp"

namespace tool::compare {

/// Every step of a `Load`, and what must come of it, worked out without any timer structure.
struct LoadPlan {
  LoadPlan(const Load& load, std::size_t timers);

  struct Expiry {
    bench::Millis time;
    /// How many timers are due by then, in all.
    std::uint64_t due;
  };

  bench::DelayRange delays;
  bench::Plan starts;
  /// This much time passes before the refreshes and the stops, with nothing due.
  bench::Millis pause;
  bench::Plan refreshes;
  bench::Plan stops;
  /// Each tick in which something is due, in order.
  std::vector<Expiry> expiries;
};

/// Runs the plan once on a new manager, timing each phase. `weigh` asks for the bytes too, which
/// only a fresh process can tell. Throws if a callback is early, late, missing or extra.
void run_load(const LoadPlan& plan, bool weigh, Reporter& reporter);

}  // namespace tool::compare
