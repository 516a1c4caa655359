#include "src/toolset/calculator/functions.h"

#include <cmath>
#include <limits>
#include <map>

#include "src/base/status.h"

namespace repartee::calculator {
namespace {

using Arguments = std::span<const Quantity>;
using Result = absl::StatusOr<Quantity>;

template <long double (*kFunction)(long double)>
Result Real(Arguments x) {
  ASSIGN_OR_RETURN(const Number argument, ValueIn(x[0], {}));
  ASSIGN_OR_RETURN(const Number value, argument.Apply(kFunction));
  return Quantity{value};
}

template <long double (*kFunction)(long double)>
Result Logarithm(Arguments x) {
  if (x[0].number.Sign() <= 0) return absl::InvalidArgumentError("logarithms need numbers above 0");
  return Real<kFunction>(x);
}

Result Log(Arguments x) {
  if (x.size() == 1) return Logarithm<log10l>(x);
  ASSIGN_OR_RETURN(const Quantity above, Logarithm<logl>(x.first(1)));
  ASSIGN_OR_RETURN(const Quantity below, Logarithm<logl>(x.last(1)));
  return Divide(above, below);
}

template <int kDegree>
Result Root(Arguments x) {
  ASSIGN_OR_RETURN(const Number exponent, Number::Divide(Number(1), Number(kDegree)));
  return Power(x[0], {exponent});
}

Result Abs(Arguments x) { return Quantity{x[0].number.Abs(), x[0].unit}; }

Result Floor(Arguments x) { return FloorDivide(x[0], {Number(1)}); }

Result Ceiling(Arguments x) {
  ASSIGN_OR_RETURN(const Number floor, x[0].number.Negated().Floor());
  return Quantity{floor.Negated(), x[0].unit};
}

// Halves go away from zero.
Result Round(Arguments x) {
  const Number places = x.size() > 1 ? x[1].number : Number(0);
  if (!places.ToInt()) return absl::InvalidArgumentError("round needs a whole number of places");
  ASSIGN_OR_RETURN(const Number scale, Number::Power(Number(10), places));
  ASSIGN_OR_RETURN(const Number half, Number::Parse("0.5"));
  ASSIGN_OR_RETURN(Number value, Number::Multiply(x[0].number.Abs(), scale));
  ASSIGN_OR_RETURN(value, Number::Add(value, half));
  ASSIGN_OR_RETURN(value, value.Floor());
  ASSIGN_OR_RETURN(value, Number::Divide(value, scale));
  return Quantity{x[0].number.Sign() < 0 ? value.Negated() : value, x[0].unit};
}

Result Factorial(Arguments x) {
  ASSIGN_OR_RETURN(const Number argument, ValueIn(x[0], {}));
  ASSIGN_OR_RETURN(const Number value, argument.Factorial());
  return Quantity{value};
}

template <int kSign>
Result Extreme(const Quantity& a, const Quantity& b) {
  ASSIGN_OR_RETURN(const Number other, ValueIn(b, a.unit));
  ASSIGN_OR_RETURN(const Number difference, Number::Add(other, a.number.Negated()));
  return difference.Sign() == kSign ? b : a;
}

Result Gcd(const Quantity& a, const Quantity& b) {
  ASSIGN_OR_RETURN(const Number other, ValueIn(b, a.unit));
  ASSIGN_OR_RETURN(const Number divisor, Number::Gcd(a.number, other));
  return Quantity{divisor, a.unit};
}

Result Lcm(const Quantity& a, const Quantity& b) {
  ASSIGN_OR_RETURN(const Quantity divisor, Gcd(a, b));
  if (divisor.number.Sign() == 0) return divisor;
  ASSIGN_OR_RETURN(const Quantity factor, Divide(b, divisor));
  ASSIGN_OR_RETURN(const Quantity multiple, Multiply(a, factor));
  return Abs({&multiple, 1});
}

template <Result (*kOperation)(const Quantity&, const Quantity&)>
Result Fold(Arguments x) {
  Quantity result = x[0];
  for (const Quantity& next : x.subspan(1)) {
    ASSIGN_OR_RETURN(result, kOperation(result, next));
  }
  return result;
}

Result Mean(Arguments x) {
  ASSIGN_OR_RETURN(const Quantity sum, Fold<Add>(x));
  return Divide(sum, {Number(static_cast<int>(x.size()))});
}

struct Function {
  Result (*call)(Arguments);
  size_t fewest_arguments = 1;
  size_t most_arguments = 1;
};

const std::map<std::string, Function>& Functions() {
  constexpr size_t kAny = std::numeric_limits<size_t>::max();
  static const auto* const functions = new std::map<std::string, Function>{
      {"sqrt", {Root<2>}},
      {"cbrt", {Root<3>}},
      {"exp", {Real<expl>}},
      {"ln", {Logarithm<logl>}},
      {"log", {Log, 1, 2}},
      {"log2", {Logarithm<log2l>}},
      {"log10", {Logarithm<log10l>}},
      {"sin", {Real<sinl>}},
      {"cos", {Real<cosl>}},
      {"tan", {Real<tanl>}},
      {"asin", {Real<asinl>}},
      {"acos", {Real<acosl>}},
      {"atan", {Real<atanl>}},
      {"abs", {Abs}},
      {"floor", {Floor}},
      {"ceil", {Ceiling}},
      {"round", {Round, 1, 2}},
      {"factorial", {Factorial}},
      {"pow", {Fold<Power>, 2, 2}},
      {"min", {Fold<Extreme<-1>>, 2, kAny}},
      {"max", {Fold<Extreme<1>>, 2, kAny}},
      {"gcd", {Fold<Gcd>, 2, kAny}},
      {"lcm", {Fold<Lcm>, 2, kAny}},
      {"sum", {Fold<Add>, 2, kAny}},
      {"mean", {Mean, 2, kAny}},
      {"average", {Mean, 2, kAny}},
  };
  return *functions;
}

}  // namespace

bool IsFunction(const std::string& name) { return Functions().contains(name); }

bool NeedsSeveralArguments(const std::string& name) {
  return IsFunction(name) && Functions().at(name).fewest_arguments > 1;
}

absl::StatusOr<Quantity> CallFunction(const std::string& name, Arguments arguments) {
  const Function& function = Functions().at(name);
  if (arguments.size() < function.fewest_arguments || arguments.size() > function.most_arguments) {
    return absl::InvalidArgumentError("wrong number of arguments to " + name);
  }
  return function.call(arguments);
}

}  // namespace repartee::calculator
