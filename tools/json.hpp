#pragma once

// What `--json` prints. It is all in one source file because the JSON library is slow to compile.

#include <string>

#include "compare/compare.hpp"
#include "explain/explain.hpp"
#include "precision/precision.hpp"

namespace tool {

std::string json_text(const compare::Report& report);
std::string json_text(const precision::Report& report);
std::string json_text(const explain::Report& report);

}  // namespace tool
