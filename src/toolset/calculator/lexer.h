#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace repartee::calculator {

struct Lexeme {
  enum Kind {
    kNumber,    // Without thousands separators; a number in words has become digits.
    kScale,     // "million" and the like, as digits.
    kSymbol,    // An operator, a bracket or a comma, or one of "of", "mod" and "to".
    kConstant,  // "pi" or "e".
    kFunction,
    kUnit,
  };
  Kind kind;
  std::string text;
  bool after_space = false;
};

// Splits the calculator's notation. Gives nothing if any part of it is not in that notation.
absl::StatusOr<std::vector<Lexeme>> Lex(const std::string& notation);

}  // namespace repartee::calculator
