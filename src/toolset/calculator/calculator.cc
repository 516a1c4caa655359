#include "src/toolset/calculator/calculator.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "src/base/status.h"
#include "src/toolset/calculator/dates.h"
#include "src/toolset/calculator/expression.h"
#include "src/toolset/calculator/phrasing.h"

namespace repartee {
namespace {

using calculator::Lexeme;

// "12 bar" and "50 cent" are in the notation too, but ask for nothing to be worked out.
bool AsksForAnswer(std::span<const Lexeme> lexemes) {
  const auto has = [&](Lexeme::Kind kind) {
    return std::ranges::find(lexemes, kind, &Lexeme::kind) != lexemes.end();
  };
  return (has(Lexeme::kNumber) || has(Lexeme::kConstant)) &&
         (has(Lexeme::kSymbol) || has(Lexeme::kFunction) || !has(Lexeme::kUnit));
}

}  // namespace

absl::StatusOr<std::vector<ToolResult>> Calculator::Query(std::string_view query,
                                                          const std::stop_token& /*stop*/) const {
  if (query.size() > kMaxQueryBytes) {
    return absl::OutOfRangeError(absl::StrCat("the query is over ", kMaxQueryBytes, " bytes long"));
  }
  ASSIGN_OR_RETURN(const std::string date,
                   calculator::AnswerDateQuestion(query, absl::Now(), absl::LocalTimeZone()));
  if (!date.empty()) return std::vector<ToolResult>{{.tool = name(), .text = date}};
  ASSIGN_OR_RETURN(const auto lexemes, calculator::Lex(calculator::ToNotation(std::string(query))));
  if (!AsksForAnswer(lexemes)) return std::vector<ToolResult>();
  ASSIGN_OR_RETURN(const calculator::Quantity answer, calculator::Evaluate(lexemes));
  return std::vector<ToolResult>{{.tool = name(), .text = QuantityText(answer)}};
}

}  // namespace repartee
