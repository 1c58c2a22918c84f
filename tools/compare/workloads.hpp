#pragma once

#include "compare/compare.hpp"
#include "compare/isolation.hpp"

namespace tool::compare {

/// Runs `cell`'s workload. Call it only in the cell's own process.
void measure(const Cell& cell, const Options& options, Reporter& reporter);

}  // namespace tool::compare
