#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "src/toolset/calculator/number.h"
#include "src/toolset/calculator/units.h"

namespace repartee::calculator {

// A number and its unit. Where two units measure the same thing, a result takes the first.
struct Quantity {
  Number number;
  Unit unit;
  bool percentage = false;  // Written as "15%", which adds a share of the other operand.
};

absl::StatusOr<Quantity> Add(const Quantity& a, const Quantity& b);
absl::StatusOr<Quantity> Subtract(const Quantity& a, const Quantity& b);
absl::StatusOr<Quantity> Multiply(const Quantity& a, const Quantity& b);
absl::StatusOr<Quantity> Divide(const Quantity& a, const Quantity& b);
absl::StatusOr<Quantity> FloorDivide(const Quantity& a, const Quantity& b);
absl::StatusOr<Quantity> Modulo(const Quantity& a, const Quantity& b);
absl::StatusOr<Quantity> Power(const Quantity& base, const Quantity& exponent);

// How many of `unit` make `quantity`. With no unit, an angle comes out in radians.
absl::StatusOr<Number> ValueIn(const Quantity& quantity, const Unit& unit);

std::string QuantityText(const Quantity& quantity);

}  // namespace repartee::calculator
