#pragma once

#include <tickwheel/schemes.hpp>

#include <cstdint>
#include <string>

namespace tickwheel::test {

struct ManagerOutcome {
  std::string mismatch;  ///< The first difference from the model; empty if there was none.
  std::uint64_t run;
};

/// Runs the random program of this seed on the scheme and on a ReferenceModel, and compares them.
ManagerOutcome drive_manager(const SchemeInfo& scheme, std::uint32_t seed);

/// The step, in ticks, to which `linux` rounds up a timer that is `delay` ticks away.
std::uint64_t linux_granularity(std::uint64_t delay);

}  // namespace tickwheel::test
