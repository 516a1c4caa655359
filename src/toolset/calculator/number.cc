#include "src/toolset/calculator/number.h"

#include <algorithm>
#include <boost/multiprecision/cpp_int.hpp>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "src/base/status.h"

namespace repartee::calculator {
namespace {

namespace mp = boost::multiprecision;
using Integer = mp::number<mp::cpp_int_backend<>, mp::et_off>;
using Rational = mp::number<mp::cpp_rational_backend, mp::et_off>;

constexpr int kMaxBits = Number::kMaxDigits * 3322 / 1000 + 1;
constexpr long double kLargest = 1e1000L;
constexpr long double kEpsilon = 1e-18L;    // What one operation on long doubles may lose.
constexpr long double kSmallError = 1e-4L;  // An estimate this sure can stand for a whole number.
constexpr int kSignificantDigits = 9;
constexpr int kMinPlaces = 4;
constexpr int kMaxExactPlaces = 40;
constexpr int kMinFixedMagnitude = -8;  // Smaller numbers are printed with an exponent.

absl::Status OutOfRange() {
  return absl::OutOfRangeError(
      absl::StrFormat("a number needs over %d digits", Number::kMaxDigits));
}
absl::Status DivisionByZero() { return absl::InvalidArgumentError("division by zero"); }

int Bits(const Integer& n) { return n == 0 ? 0 : static_cast<int>(msb(abs(n))) + 1; }
int Bits(const Rational& r) { return std::max(Bits(numerator(r)), Bits(denominator(r))); }
Integer PowerOfTen(int exponent) { return pow(Integer(10), exponent); }

Rational WholePower(const Rational& base, int exponent) {
  const Rational power = Rational(pow(numerator(base), std::abs(exponent))) /
                         Rational(pow(denominator(base), std::abs(exponent)));
  return exponent < 0 ? 1 / power : power;
}

Integer FloorOf(const Rational& r) {
  const Integer quotient = numerator(r) / denominator(r);
  return quotient * denominator(r) > numerator(r) ? quotient - 1 : quotient;
}

// The digits before the point: 3 for 123.4, and -1 for 0.012.
int Magnitude(long double value) {
  return static_cast<int>(std::floor(std::log10(std::abs(value)))) + 1;
}

std::string WithoutTrailingZeros(std::string text) {
  if (text.find('.') == std::string::npos) return text;
  text.erase(text.find_last_not_of('0') + 1);
  if (text.back() == '.') text.pop_back();
  return text;
}

std::string Fixed(const Rational& r, int places) {
  std::string digits = FloorOf(abs(r) * PowerOfTen(places) + Rational(1, 2)).str();
  digits.insert(0, std::max(0, places + 1 - static_cast<int>(digits.size())), '0');
  digits.insert(digits.size() - places, ".");
  return (r < 0 ? "-" : "") + WithoutTrailingZeros(digits);
}

}  // namespace

struct Number::Fraction {
  Rational ratio;
};

Number::Number(int integer)
    : exact_(std::make_shared<Fraction>(Fraction{integer})), value_(integer) {}

Number Number::Estimate(long double value, long double error) {
  Number number;
  number.exact_ = nullptr;
  // Makes sin(pi) zero, and floor(log(1000)) three.
  const bool whole = error < kSmallError && std::abs(value - std::round(value)) <= error;
  number.value_ = whole ? std::round(value) : value;
  number.error_ = error;
  return number;
}

Number::Result Number::Exact(Fraction fraction) {
  const auto value = fraction.ratio.convert_to<long double>();
  if (value != 0 && (std::abs(value) > kLargest || std::abs(value) < 1 / kLargest)) {
    return OutOfRange();
  }
  const int bits = Bits(fraction.ratio);
  const bool fits_mantissa = denominator(fraction.ratio) == 1 && bits <= 64;
  Number number = Estimate(value, fits_mantissa ? 0 : kEpsilon * std::abs(value));
  if (bits <= kMaxBits) number.exact_ = std::make_shared<Fraction>(std::move(fraction));
  return number;
}

template <typename Function>
Number::Result Number::Propagate(const Number& a, const Number& b, Function function) {
  const long double value = function(a.value_, b.value_);
  if (std::isnan(value)) return absl::InvalidArgumentError("the result is not a real number");
  if (std::abs(value) > kLargest || (value != 0 && std::abs(value) < 1 / kLargest)) {
    return OutOfRange();
  }
  // fmax passes over a probe that leaves the function's domain.
  const auto spread = [&](long double da, long double db) {
    return std::fmax(std::fmax(std::abs(function(a.value_ + da, b.value_ + db) - value),
                               std::abs(function(a.value_ - da, b.value_ - db) - value)),
                     0.0L);
  };
  const long double error = spread(a.error_, 0) + spread(0, b.error_) + kEpsilon * std::abs(value);
  if (error >= kSmallError && error * 100 > std::abs(value)) {
    return absl::OutOfRangeError("the result is undefined or cannot be computed precisely");
  }
  return Estimate(value, error);
}

Number::Result Number::Parse(std::string_view text) {
  const size_t mark = std::min(text.find_first_of("eE"), text.size());
  int exponent = 0;
  if (mark < text.size() && (!absl::SimpleAtoi(std::string(text.substr(mark + 1)), &exponent) ||
                             exponent > kMaxDigits || exponent < -kMaxDigits)) {
    return OutOfRange();
  }
  Integer digits = 0;
  bool past_point = false;
  for (const char c : text.substr(0, mark)) {
    if (c == '.') {
      past_point = true;
    } else {
      digits = digits * 10 + (c - '0');
      exponent -= past_point;
    }
  }
  return Exact({WholePower(10, exponent) * digits});
}

Number::Result Number::Add(const Number& a, const Number& b) {
  if (a.exact_ && b.exact_) return Exact({a.exact_->ratio + b.exact_->ratio});
  return Propagate(a, b, std::plus());
}

Number::Result Number::Multiply(const Number& a, const Number& b) {
  if (a.exact_ && b.exact_) return Exact({a.exact_->ratio * b.exact_->ratio});
  return Propagate(a, b, std::multiplies());
}

Number::Result Number::Divide(const Number& a, const Number& b) {
  if (b.Sign() == 0) return DivisionByZero();
  if (a.exact_ && b.exact_) return Exact({a.exact_->ratio / b.exact_->ratio});
  return Propagate(a, b, std::divides());
}

Number::Result Number::Modulo(const Number& a, const Number& b) {
  ASSIGN_OR_RETURN(const Number quotient, Divide(a, b));
  ASSIGN_OR_RETURN(const Number times, quotient.Floor());
  ASSIGN_OR_RETURN(const Number multiple, Multiply(times, b));
  return Add(a, multiple.Negated());
}

Number::Result Number::Power(const Number& base, const Number& exponent) {
  if (base.Sign() == 0 && exponent.Sign() < 0) return DivisionByZero();
  if (base.exact_ && exponent.exact_) {
    const Rational& b = base.exact_->ratio;
    const Rational& e = exponent.exact_->ratio;
    if (const std::optional<int> whole = exponent.ToInt();
        whole && std::abs(int64_t{*whole}) * Bits(b) <= 2 * kMaxBits) {
      return Exact({WholePower(b, *whole)});
    }
    if (e == Rational(1, 2) && b >= 0) {
      const Rational root(sqrt(numerator(b)), sqrt(denominator(b)));
      if (root * root == b) return Exact({root});
    }
  }
  if (base.Sign() < 0 && exponent.exact_ && bit_test(denominator(exponent.exact_->ratio), 0)) {
    // An odd root of a negative number is real, which pow does not know.
    ASSIGN_OR_RETURN(const Number power, Power(base.Negated(), exponent));
    return bit_test(abs(numerator(exponent.exact_->ratio)), 0) ? power.Negated() : power;
  }
  ASSIGN_OR_RETURN(const Number power, Propagate(base, exponent, powl));
  if (base.Sign() != 0 && power.Sign() == 0) return OutOfRange();
  return power;
}

Number::Result Number::Gcd(const Number& a, const Number& b) {
  if (!a.exact_ || !b.exact_ || denominator(a.exact_->ratio) * denominator(b.exact_->ratio) != 1) {
    return absl::InvalidArgumentError("common divisors and multiples need whole numbers");
  }
  return Exact({gcd(abs(numerator(a.exact_->ratio)), abs(numerator(b.exact_->ratio)))});
}

Number Number::Negated() const {
  Number negated = *this;
  negated.value_ = -value_;
  if (exact_) negated.exact_ = std::make_shared<Fraction>(Fraction{-exact_->ratio});
  return negated;
}

Number::Result Number::Floor() const {
  if (exact_) return Exact({FloorOf(exact_->ratio)});
  if (error_ < kSmallError) return Exact({static_cast<int64_t>(std::floor(value_))});
  return Estimate(std::floor(value_), error_ + 1);
}

Number::Result Number::Factorial() const {
  if (value_ > kMaxDigits) return OutOfRange();
  const std::optional<int> n = ToInt();
  if (!n || *n < 0) return absl::InvalidArgumentError("a factorial needs a whole number from 0 up");
  Integer product = 1;
  for (int factor = 2; factor <= *n; ++factor) product *= factor;
  return Exact({product});
}

Number::Result Number::Apply(long double (*function)(long double)) const {
  return Propagate(*this, Number(), [&](long double x, long double) { return function(x); });
}

int Number::Sign() const { return (value_ > 0) - (value_ < 0); }

std::optional<int> Number::ToInt() const {
  const bool whole = exact_ ? denominator(exact_->ratio) == 1 : value_ == std::round(value_);
  if (!whole || std::abs(value_) > 1e9L) return std::nullopt;
  return static_cast<int>(value_);
}

std::string Number::ToString() const {
  if (Sign() == 0) return "0";
  const int magnitude = Magnitude(value_);
  const int places = std::max(kMinPlaces, kSignificantDigits - magnitude);
  if (exact_) {
    const Rational& ratio = exact_->ratio;
    if (PowerOfTen(kMaxExactPlaces) % denominator(ratio) == 0) return Fixed(ratio, kMaxExactPlaces);
    if (magnitude >= kMinFixedMagnitude) return Fixed(ratio, places);
  }
  const int known_places = error_ > 0 ? -Magnitude(error_ * 2) : places;
  if (magnitude >= kMinFixedMagnitude && known_places >= 0) {
    return WithoutTrailingZeros(absl::StrFormat("%.*f", std::min(places, known_places), value_));
  }
  const int digits = std::clamp(magnitude + known_places, 1, kSignificantDigits);
  return absl::StrFormat("%.*g", digits, value_);
}

}  // namespace repartee::calculator
