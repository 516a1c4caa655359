#include "src/toolset/calculator/expression.h"

#include <numbers>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "src/base/status.h"
#include "src/toolset/calculator/functions.h"

namespace repartee::calculator {
namespace {

using Result = absl::StatusOr<Quantity>;

class Evaluator {
 public:
  explicit Evaluator(std::span<const Lexeme> lexemes) : rest_(lexemes) {}

  Result Query() {
    ASSIGN_OR_RETURN(Quantity value, Sum());
    if (Take("to")) {
      ASSIGN_OR_RETURN(const Unit unit, ReadUnit());
      ASSIGN_OR_RETURN(value.number, ValueIn(value, unit));
      value.unit = unit;
    }
    if (!rest_.empty()) return Unexpected();
    return value;
  }

 private:
  bool Sees(Lexeme::Kind kind, size_t ahead = 0) const {
    return ahead < rest_.size() && rest_[ahead].kind == kind;
  }
  bool Sees(std::string_view symbol, size_t ahead = 0) const {
    return Sees(Lexeme::kSymbol, ahead) && rest_[ahead].text == symbol;
  }
  // A currency sign may instead begin the next operand, as in "10 / $2".
  bool SeesUnit(size_t ahead = 0) const {
    return Sees(Lexeme::kUnit, ahead) &&
           !(IsCurrencySign(rest_[ahead].text) && Sees(Lexeme::kNumber, ahead + 1));
  }
  const std::string& Next() {
    const Lexeme& next = rest_.front();
    rest_ = rest_.subspan(1);
    return next.text;
  }
  bool Take(std::string_view symbol) {
    if (!Sees(symbol)) return false;
    Next();
    return true;
  }

  absl::Status Unexpected() const {
    if (rest_.empty()) return absl::InvalidArgumentError("the expression ends too soon");
    return absl::InvalidArgumentError(
        absl::StrCat("unexpected \"", rest_.front().text, "\"",
                     Sees(",") ? "; write decimals with a point, as in 1.5" : ""));
  }

  Result Sum() {
    ASSIGN_OR_RETURN(Quantity sum, Product());
    while (Sees("+") || Sees("-")) {
      const auto operation = Next() == "+" ? Add : Subtract;
      ASSIGN_OR_RETURN(const Quantity term, Product());
      ASSIGN_OR_RETURN(sum, operation(sum, term));
    }
    return sum;
  }

  Result Product() {
    ASSIGN_OR_RETURN(Quantity product, Measure());
    while (true) {
      // In "1/2 cup" the unit belongs to the whole fraction.
      const bool fraction = product.unit.empty() && Sees("/") && !rest_[0].after_space &&
                            Sees(Lexeme::kNumber, 1) && SeesUnit(2);
      const bool implied = Sees("(") || Sees(Lexeme::kConstant) || Sees(Lexeme::kFunction);
      Result (*operation)(const Quantity&, const Quantity&) = nullptr;
      if (implied || Take("*") || Take("of")) {
        operation = Multiply;
      } else if (Take("/")) {
        operation = Divide;
      } else if (Take("//")) {
        operation = FloorDivide;
      } else if (Take("%") || Take("mod")) {
        operation = Modulo;
      } else {
        return product;
      }
      ASSIGN_OR_RETURN(Quantity factor, Measure());
      if (fraction) std::swap(product.unit, factor.unit);
      ASSIGN_OR_RETURN(product, operation(product, factor));
    }
  }

  Result Measure() {
    ASSIGN_OR_RETURN(Quantity measure, Signed());
    // "$20 per hour" has only the lower half of a unit left to read.
    if (!SeesUnit() && !(Sees("/") && SeesUnit(1))) return measure;
    ASSIGN_OR_RETURN(const Unit unit, ReadUnit());
    ASSIGN_OR_RETURN(measure, Multiply(measure, {Number(1), unit}));
    while (Sees(Lexeme::kNumber) && SeesUnit(1)) {  // As in "5 ft 11 in".
      Quantity part;
      ASSIGN_OR_RETURN(part.number, Number::Parse(Next()));
      ASSIGN_OR_RETURN(part.unit, ReadUnit());
      ASSIGN_OR_RETURN(measure, (measure.number.Sign() < 0 ? Subtract : Add)(measure, part));
    }
    return measure;
  }

  absl::StatusOr<Unit> ReadUnit() {
    Unit unit;
    do {
      const int sign = Take("/") ? -1 : 1;
      if (!SeesUnit()) return Unexpected();
      Quantity factor{Number(1), {{Next(), sign}}};
      if (Take("^")) {
        if (!Sees(Lexeme::kNumber)) return Unexpected();
        ASSIGN_OR_RETURN(const Number exponent, Number::Parse(Next()));
        ASSIGN_OR_RETURN(factor, Power(factor, {exponent}));
      }
      unit.push_back(factor.unit.front());
    } while (Sees("/") && SeesUnit(1));
    return unit;
  }

  // Every recursion passes through here.
  Result Signed() {
    if (++depth_ > kMaxNesting) {
      return absl::OutOfRangeError(absl::StrCat("nested over ", kMaxNesting, " deep"));
    }
    const absl::Cleanup leave = [this] { --depth_; };
    if (Take("+")) return Signed();
    if (Take("-")) {
      ASSIGN_OR_RETURN(Quantity value, Signed());
      value.number = value.number.Negated();
      return value;
    }
    ASSIGN_OR_RETURN(const Quantity base, Postfix());
    if (!Take("^")) return base;
    ASSIGN_OR_RETURN(const Quantity exponent, Signed());
    return Power(base, exponent);
  }

  Result Postfix() {
    ASSIGN_OR_RETURN(Quantity value, Primary());
    while (true) {
      if (Take("!")) {
        if (Sees("!")) return Unexpected();  // "5!!" has two readings.
        ASSIGN_OR_RETURN(value, CallFunction("factorial", {&value, 1}));
      } else if (Sees("%") && !Sees(Lexeme::kNumber, 1) && !Sees("(", 1)) {
        Next();
        ASSIGN_OR_RETURN(value, Divide(value, {Number(100)}));
        value.percentage = true;
      } else if (Sees(Lexeme::kScale)) {
        ASSIGN_OR_RETURN(const Number scale, Number::Parse(Next()));
        ASSIGN_OR_RETURN(value, Multiply(value, {scale}));
      } else {
        return value;
      }
    }
  }

  Result Primary() {
    if (Sees(Lexeme::kNumber)) {
      ASSIGN_OR_RETURN(const Number number, Number::Parse(Next()));
      return Quantity{number};
    }
    if (Sees(Lexeme::kConstant)) {
      const long double value =
          Next() == "pi" ? std::numbers::pi_v<long double> : std::numbers::e_v<long double>;
      return Quantity{Number::Estimate(value, 1e-18L)};
    }
    if (Sees(Lexeme::kUnit) && IsCurrencySign(rest_.front().text)) {
      const Quantity currency{Number(1), {{Next()}}};
      ASSIGN_OR_RETURN(const Quantity amount, Signed());
      return Multiply(currency, amount);
    }
    if (Sees(Lexeme::kFunction)) return Call(Next());
    if (!Take("(")) return Unexpected();
    ASSIGN_OR_RETURN(const Quantity value, Sum());
    if (!Take(")")) return Unexpected();
    return value;
  }

  Result Call(const std::string& name) {
    std::vector<Quantity> arguments;
    if (Take("(")) {
      do {
        ASSIGN_OR_RETURN(arguments.emplace_back(), Sum());
      } while (Take(","));
      if (!Take(")")) return Unexpected();
    } else {
      Take("of");
      ASSIGN_OR_RETURN(arguments.emplace_back(), Measure());
    }
    return CallFunction(name, arguments);
  }

  std::span<const Lexeme> rest_;
  int depth_ = 0;
};

}  // namespace

absl::StatusOr<Quantity> Evaluate(std::span<const Lexeme> lexemes) {
  return Evaluator(lexemes).Query();
}

}  // namespace repartee::calculator
