#include "src/toolset/calculator/quantity.h"

#include <algorithm>

#include "src/base/status.h"

namespace repartee::calculator {
namespace {

// Keep the work on units small. No real unit comes near them.
constexpr int kMaxUnitExponent = 12;
constexpr size_t kMaxUnitFactors = 8;

bool IsMoney(const Unit& unit) {
  return !unit.empty() && unit[0].exponent == 1 && IsCurrencySign(unit[0].word);
}

absl::StatusOr<Quantity> Combine(const Quantity& a, const Quantity& b, int sign) {
  ASSIGN_OR_RETURN(Number number,
                   (sign > 0 ? Number::Multiply : Number::Divide)(a.number, b.number));
  Unit unit = a.unit;
  for (const UnitPower& factor : b.unit) {
    const int exponent = sign * factor.exponent;
    bool merged = false;
    for (UnitPower& existing : unit) {
      const absl::StatusOr<Conversion> like = FindConversion({{factor.word}}, {{existing.word}});
      if (!like.ok()) continue;
      ASSIGN_OR_RETURN(const Number scale, Number::Power(like->scale, Number(exponent)));
      ASSIGN_OR_RETURN(number, Number::Multiply(number, scale));
      existing.exponent += exponent;
      merged = true;
      break;
    }
    if (!merged) unit.push_back({factor.word, exponent});
  }
  std::erase_if(unit, [](const UnitPower& factor) { return factor.exponent == 0; });
  if (unit.size() > kMaxUnitFactors) return absl::OutOfRangeError("too many different units");
  // Units may also cancel as a whole, as litres over cubic metres do.
  if (unit.size() > 1) {
    if (const Number::Result plain = ValueIn({number, unit}, {}); plain.ok())
      return Quantity{*plain};
  }
  return Quantity{number, unit};
}

}  // namespace

absl::StatusOr<Quantity> Add(const Quantity& a, const Quantity& b) {
  // People write a currency once: "$20 + 5".
  const Unit& unit = a.unit.empty() && IsMoney(b.unit) ? b.unit : a.unit;
  Number addend = b.number;
  if (b.percentage && !a.percentage) {
    ASSIGN_OR_RETURN(addend, Number::Multiply(a.number, b.number));
  } else if (!b.unit.empty() || !IsMoney(unit)) {
    ASSIGN_OR_RETURN(const Conversion conversion, FindConversion(b.unit, unit));
    if (conversion.offset.Sign() != 0) {
      return absl::InvalidArgumentError("temperatures on different scales cannot be combined");
    }
    ASSIGN_OR_RETURN(addend, Number::Multiply(b.number, conversion.scale));
  }
  ASSIGN_OR_RETURN(const Number sum, Number::Add(a.number, addend));
  return Quantity{sum, unit, a.percentage && b.percentage};
}

absl::StatusOr<Quantity> Subtract(const Quantity& a, const Quantity& b) {
  return Add(a, {b.number.Negated(), b.unit, b.percentage});
}

absl::StatusOr<Quantity> Multiply(const Quantity& a, const Quantity& b) { return Combine(a, b, 1); }

absl::StatusOr<Quantity> Divide(const Quantity& a, const Quantity& b) { return Combine(a, b, -1); }

absl::StatusOr<Quantity> FloorDivide(const Quantity& a, const Quantity& b) {
  ASSIGN_OR_RETURN(Quantity quotient, Divide(a, b));
  ASSIGN_OR_RETURN(quotient.number, quotient.number.Floor());
  return quotient;
}

absl::StatusOr<Quantity> Modulo(const Quantity& a, const Quantity& b) {
  ASSIGN_OR_RETURN(const Number divisor, ValueIn(b, b.unit.empty() ? b.unit : a.unit));
  ASSIGN_OR_RETURN(const Number remainder, Number::Modulo(a.number, divisor));
  return Quantity{remainder, a.unit};
}

absl::StatusOr<Quantity> Power(const Quantity& base, const Quantity& exponent) {
  ASSIGN_OR_RETURN(const Number power, ValueIn(exponent, {}));
  Unit unit = base.unit;
  for (UnitPower& factor : unit) {
    ASSIGN_OR_RETURN(const Number product, Number::Multiply(Number(factor.exponent), power));
    factor.exponent = product.ToInt().value_or(0);
    if (factor.exponent == 0 || std::abs(factor.exponent) > kMaxUnitExponent) {
      return absl::InvalidArgumentError("cannot raise " + factor.word + " to that power");
    }
  }
  ASSIGN_OR_RETURN(const Number number, Number::Power(base.number, power));
  return Quantity{number, unit};
}

absl::StatusOr<Number> ValueIn(const Quantity& quantity, const Unit& unit) {
  ASSIGN_OR_RETURN(const Conversion conversion, FindConversion(quantity.unit, unit));
  ASSIGN_OR_RETURN(const Number scaled, Number::Multiply(quantity.number, conversion.scale));
  return Number::Add(scaled, conversion.offset);
}

std::string QuantityText(const Quantity& quantity) {
  const Unit& unit = quantity.unit;
  if (unit.empty()) return quantity.number.ToString();
  if (!IsMoney(unit)) return quantity.number.ToString() + " " + UnitText(unit);
  std::string amount = quantity.number.Abs().ToString();
  if (amount.size() > 2 && amount[amount.size() - 2] == '.') amount += '0';
  return (quantity.number.Sign() < 0 ? "-" : "") +
         UnitText(unit).insert(unit[0].word.size(), amount);
}

}  // namespace repartee::calculator
