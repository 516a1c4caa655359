// Units of measurement, through UDUNITS-2. Every function is thread-safe.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "src/toolset/calculator/number.h"

namespace repartee::calculator {

struct UnitPower {
  std::string word;  // As it was typed, which is how it is printed.
  int exponent = 1;

  bool operator==(const UnitPower&) const = default;
};

// A product of powers. Empty for a plain number.
using Unit = std::vector<UnitPower>;

// x in one unit is x * scale + offset in another. Only temperatures have an offset.
struct Conversion {
  Number scale;
  Number offset;
};

// Whether `word` names a unit. Fails only if the UDUNITS-2 database cannot be read.
absl::StatusOr<bool> IsUnit(const std::string& word);

// Whether `word` is one of the signs that go before an amount of money.
bool IsCurrencySign(const std::string& word);

// Fails if the two measure different things. Each currency measures a thing of its own.
absl::StatusOr<Conversion> FindConversion(const Unit& from, const Unit& to);

// For example "kg m/s^2".
std::string UnitText(const Unit& unit);

}  // namespace repartee::calculator
