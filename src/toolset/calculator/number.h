#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace repartee::calculator {

// An immutable real number. It is an exact fraction where it can be, and otherwise an estimate
// with a bound on its error, so that no digit is printed that is not known.
//
// No numerator, denominator or magnitude exceeds about 10^kMaxDigits, which bounds the time of
// every operation. Past that a fraction becomes an estimate, and a magnitude is an error.
class Number {
 public:
  static constexpr int kMaxDigits = 1000;
  using Result = absl::StatusOr<Number>;

  explicit Number(int integer = 0);
  // `text` is digits with an optional point and exponent, such as "12", ".5" or "6.02e23".
  static Result Parse(std::string_view text);
  static Number Estimate(long double value, long double error);

  static Result Add(const Number& a, const Number& b);
  static Result Multiply(const Number& a, const Number& b);
  static Result Divide(const Number& a, const Number& b);
  static Result Modulo(const Number& a, const Number& b);  // Takes the sign of `b`.
  static Result Power(const Number& base, const Number& exponent);
  static Result Gcd(const Number& a, const Number& b);

  Number Negated() const;
  Number Abs() const { return Sign() < 0 ? Negated() : *this; }
  Result Floor() const;
  Result Factorial() const;
  Result Apply(long double (*function)(long double)) const;

  int Sign() const;
  std::optional<int> ToInt() const;  // Empty unless this is a whole number that fits.

  // Whole numbers and short decimals are printed in full. The rest are rounded to nine
  // significant digits or four decimal places, whichever keeps more.
  std::string ToString() const;

 private:
  struct Fraction;  // Keeps Boost out of this header.

  static Result Exact(Fraction fraction);
  // Evaluates `function` in floating point and carries the errors of `a` and `b` through it.
  template <typename Function>
  static Result Propagate(const Number& a, const Number& b, Function function);

  std::shared_ptr<const Fraction> exact_;  // Null for an estimate.
  long double value_ = 0;
  long double error_ = 0;  // The most by which `value_` is off.
};

}  // namespace repartee::calculator
