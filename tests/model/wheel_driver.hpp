#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace tickwheel::test {

struct Outcome {
  std::string mismatch;  ///< The first difference from the model; empty if there was none.
  std::uint64_t run;
  std::uint64_t cascaded;
};

/// Does to a Wheel and to a ReferenceModel whatever `decisions` spell out, and compares them. Any
/// bytes are valid, and the same bytes give the same run.
Outcome drive_wheel(std::span<const std::uint8_t> decisions);

}  // namespace tickwheel::test
