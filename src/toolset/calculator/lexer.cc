#include "src/toolset/calculator/lexer.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "src/base/status.h"
#include "src/toolset/calculator/functions.h"
#include "src/toolset/calculator/units.h"

namespace repartee::calculator {
namespace {

constexpr std::array kSmallNumbers = {"zero",    "one",     "two",       "three",    "four",
                                      "five",    "six",     "seven",     "eight",    "nine",
                                      "ten",     "eleven",  "twelve",    "thirteen", "fourteen",
                                      "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"};
constexpr std::array kTens = {"twenty", "thirty",  "forty",  "fifty",
                              "sixty",  "seventy", "eighty", "ninety"};

// Zero to ninety-nine, in lower case.
std::optional<int> NumberInWords(const std::string& word) {
  const auto* small = std::ranges::find(kSmallNumbers, word);
  if (small != kSmallNumbers.end()) return small - kSmallNumbers.begin();
  const size_t gap = word.find_first_of(" -");
  const auto* tens = std::ranges::find(kTens, word.substr(0, gap));
  if (tens == kTens.end()) return std::nullopt;
  const int ones = gap == std::string::npos ? 0 : NumberInWords(word.substr(gap + 1)).value_or(0);
  return 20 + 10 * (tens - kTens.begin()) + ones;
}

class Lexer {
 public:
  explicit Lexer(const std::string& notation)
      : rest_(notation), spaces_its_commas_(absl::StrContains(notation, ", ")) {}

  absl::StatusOr<std::vector<Lexeme>> Run() {
    static const LazyRE2 kSpace = {" +"};
    static const LazyRE2 kNumber = {R"(((?:\d+(?:,\d+)*(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?))"};
    static const LazyRE2 kSymbol = {R"((//|[-+*/^%!(),]))"};
    static const LazyRE2 kWord = {
        R"((?i)(log2|log10|\pL+ty[ -](?:one|two|three|four|five|six|seven|eight|nine)\b|)"
        R"([$€£]|[°\pL][\pL_]*))"};
    while (true) {
      after_space_ = RE2::Consume(&rest_, *kSpace);
      if (rest_.empty()) return lexemes_;
      std::string text;
      bool known = true;
      if (RE2::Consume(&rest_, *kNumber, &text)) {
        known = AddNumber(text);
      } else if (RE2::Consume(&rest_, *kSymbol, &text)) {
        AddSymbol(text);
      } else if (RE2::Consume(&rest_, *kWord, &text)) {
        ASSIGN_OR_RETURN(known, AddWord(text));
      } else {
        known = false;
      }
      if (!known) return std::vector<Lexeme>();
    }
  }

 private:
  void Add(Lexeme::Kind kind, const std::string& text) {
    lexemes_.push_back({kind, text, after_space_});
  }

  bool Follows(const RE2& pattern) const {
    re2::StringPiece rest = rest_;
    return RE2::Consume(&rest, pattern);
  }

  bool AddNumber(const std::string& text) {
    static const LazyRE2 kGrouped = {R"([1-9]\d{0,2}(?:,\d{3})+(?:[.eE].*)?)"};
    static const LazyRE2 kLeadingZero = {R"(0\d+)"};  // A date or a telephone number.
    // In "gcd(120,180)" the comma parts two numbers, and in "max(1,250, 900)" it does not.
    const bool in_list = !spaces_its_commas_ && !brackets_.empty() && brackets_.back();
    if (!in_list && RE2::FullMatch(text, *kGrouped)) {
      Add(Lexeme::kNumber, absl::StrReplaceAll(text, {{",", ""}}));
      return true;
    }
    for (const std::string& part : std::vector<std::string>(absl::StrSplit(text, ','))) {
      if (RE2::FullMatch(part, *kLeadingZero)) return false;
      Add(Lexeme::kNumber, part);
      Add(Lexeme::kSymbol, ",");
    }
    lexemes_.pop_back();
    return true;
  }

  void AddSymbol(const std::string& text) {
    if (text == "(") {
      brackets_.push_back(!lexemes_.empty() && NeedsSeveralArguments(lexemes_.back().text));
    } else if (text == ")" && !brackets_.empty()) {
      brackets_.pop_back();
    }
    Add(Lexeme::kSymbol, text);
  }

  absl::StatusOr<bool> AddWord(const std::string& word) {
    static const auto* const kScales = new std::map<std::string, std::string>{
        {"dozen", "12"},    {"hundred", "1e2"}, {"thousand", "1e3"},
        {"million", "1e6"}, {"billion", "1e9"}, {"trillion", "1e12"}};
    static const LazyRE2 kOperand = {R"( *[\d.($€£]| -\d)"};
    static const LazyRE2 kBracket = {R"( *\()"};
    // After inches comes an operator, a conversion or the end. After the word "in", a unit.
    static const LazyRE2 kAfterInches = {R"((?i) *(?:$|[-+*/^),]|x\b|(?:in|to|into|as) ))"};
    const std::string lower = absl::AsciiStrToLower(word);
    if (lower == "x") {  // Not the unknown of "2x + 3", nor the prefix of "0x10".
      Add(Lexeme::kSymbol, "*");
      return Follows(*kOperand) &&
             (after_space_ || lexemes_.size() < 2 || lexemes_.end()[-2].text != "0");
    }
    if (lower == "of" || lower == "mod") {
      Add(Lexeme::kSymbol, lower);
    } else if (lower == "to" || lower == "into" || lower == "as" ||
               (lower == "in" && !Follows(*kAfterInches))) {
      Add(Lexeme::kSymbol, "to");
    } else if (lower == "pi" || lower == "e") {
      Add(Lexeme::kConstant, lower);
    } else if (IsFunction(lower) && (lower != "min" || Follows(*kBracket))) {
      Add(Lexeme::kFunction, lower);
    } else if (const std::optional<int> number = NumberInWords(lower)) {
      Add(Lexeme::kNumber, std::to_string(*number));
    } else if (kScales->contains(lower) || word == "k") {
      Add(Lexeme::kScale, kScales->at(word == "k" ? "thousand" : lower));
    } else {
      Add(Lexeme::kUnit, word);
      // A unit comes after something, so most prose ends here without the table being loaded.
      if (lexemes_.size() == 1) return IsCurrencySign(word);
      return IsCurrencySign(word) ? true : IsUnit(word);
    }
    return true;
  }

  re2::StringPiece rest_;
  bool spaces_its_commas_;
  bool after_space_ = false;
  std::vector<bool> brackets_;  // For each open one, whether it must hold a list.
  std::vector<Lexeme> lexemes_;
};

}  // namespace

absl::StatusOr<std::vector<Lexeme>> Lex(const std::string& notation) {
  return Lexer(notation).Run();
}

}  // namespace repartee::calculator
