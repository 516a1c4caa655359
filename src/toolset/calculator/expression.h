#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "src/toolset/calculator/lexer.h"
#include "src/toolset/calculator/quantity.h"

namespace repartee::calculator {

inline constexpr int kMaxNesting = 64;

// Parses and evaluates in one pass. From the loosest binding to the tightest:
//
//   query    = sum ["to" unit]
//   sum      = product {("+" | "-") product}
//   product  = measure {["*" | "of" | "/" | "//" | "%" | "mod"] measure}
//   measure  = signed [unit {NUMBER unit}]
//   signed   = ("+" | "-") signed | postfix ["^" signed]
//   postfix  = primary {"!" | "%" | SCALE}
//   primary  = NUMBER | CONSTANT | CURRENCY signed | "(" sum ")"
//            | FUNCTION ("(" sum {"," sum} ")" | ["of"] measure)
//   unit     = UNIT ["^" NUMBER] {"/" UNIT ["^" NUMBER]}
absl::StatusOr<Quantity> Evaluate(std::span<const Lexeme> lexemes);

}  // namespace repartee::calculator
