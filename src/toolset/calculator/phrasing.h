#pragma once

#include <string>

namespace repartee::calculator {

// Rewrites arithmetic as people type it into the calculator's own notation: "What is 3 times 4?"
// becomes "3 * 4". Other text comes back changed too, but still does not read as arithmetic.
std::string ToNotation(std::string query);

}  // namespace repartee::calculator
