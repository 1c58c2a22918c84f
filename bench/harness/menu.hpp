#pragma once

// The cells that one executable offers, under the workload names that the driver knows.

#include <functional>
#include <map>
#include <string>

#include "workloads/cell.hpp"

namespace bench {

using Workload = std::function<Result(const Cell&)>;

/// One idiom of a contender: a row of the tables. Maps a workload's name to its code.
using Row = std::map<std::string, Workload>;

/// Maps a variant's name to its row. The contender's usual idiom has the empty name.
using Menu = std::map<std::string, Row>;

/// The `main` of a contender: runs the cell that the arguments name, or lists the menu, and prints
/// the outcome as JSON. Returns the exit status.
int serve(int argc, char** argv, const std::string& version, const Menu& menu);

}  // namespace bench
