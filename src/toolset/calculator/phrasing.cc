#include "src/toolset/calculator/phrasing.h"

#include <re2/re2.h>

#include <deque>

namespace repartee::calculator {
namespace {

// Applied in order, everywhere they match, in any letter case.
constexpr struct {
  const char* pattern;
  const char* replacement;
} kRules[] = {
    // What surrounds the sum.
    {R"((?:[\s\pZ"`“”]|\\[][()])+)", " "},
    {R"(^ ?(?:(?:please|can you|could you|tell me|what is|what['’]?s|how much is|calculate|)"
     R"(compute|evaluate|solve|find|work out|convert|the|(?:value|result) of)\b[ :,]*|= ?)*)",
     ""},
    {R"((?:[ ,.?=]|\b(?:is|equals?|what|please)\b)+$)", ""},
    {R"( ?= ?-?[$€£]?[\d,.]+$)", ""},  // A claimed answer, which the true one checks.
    {R"(^(?:\d\d?/\d\d?/(?:19|20)\d\d|(?:19|20)\d\d-\d\d-\d\d)$)", ""},  // A date is no sum.

    // Sentences.
    {R"(^(how many .+ (?:in|is)) an? )", R"(\1 1 )"},
    {R"(^how many (.+?) (?:are there in|are in|is|are|in) (.+))", R"(\2 to \1)"},
    {R"(^what percent(?:age)? of (.+) is (.+))", R"((\2) / (\1) to percent)"},
    {R"(^(.+) is what percent(?:age)? of (.+))", R"((\1) / (\2) to percent)"},
    {R"(^(.+)(?:%| percent) off (?:of )?(.+))", R"((\2) - (\1)%)"},
    {R"(^(?:add|sum of) (.+) (?:and|to) (.+))", R"((\1) + (\2))"},
    {R"(^(?:subtract|take) (.+) from (.+))", R"((\2) - (\1))"},
    {R"(^difference between (.+) and (.+))", R"(abs((\1) - (\2)))"},
    {R"(^(?:multiply|product of) (.+) (?:and|by) (.+))", R"((\1) * (\2))"},
    {R"(^divide (.+) by (.+))", R"((\1) / (\2))"},

    // Operators.
    {R"((?:\bthe )?\bsquare root of\b|√)", " sqrt "},
    {R"((?:\bthe )?\bcube root of\b|∛)", " cbrt "},
    {R"(\b(?:raised )?to the power(?: of)?\b|\*\*)", "^"},
    {R"(\b(?:raised )?to the (\d+)(?:st|nd|rd|th)(?: power)?\b)", R"(^\1)"},
    {R"(\bsquared\b|²)", "^2"},
    {R"(\bcubed\b|³)", "^3"},
    {R"((\d) factorial\b)", R"(\1!)"},
    {R"(\bplus\b)", " + "},
    {R"(\bminus\b|\bnegative\b|[−–])", " - "},
    {R"(\\times|\\cdot|\btimes\b|\bmultiplied by\b|[×·⋅∗✕])", " * "},
    {R"(\\div|\bdivided by\b|\bover\b|\bout of\b|\bper\b|÷)", " / "},
    {R"(\bmodulo\b)", "mod"},
    {R"((\d) ?percent\b)", R"(\1%)"},
    {R"( % -(\d))", R"( mod -\1)"},
    {R"(π)", " pi "},

    // Fractions.
    {R"(\bhalf of\b)", "0.5 *"},
    {R"(½)", " 1/2"},
    {R"(¼)", " 1/4"},
    {R"(¾)", " 3/4"},
    {R"((^|[^\d.,])(\d+) +(\d+/\d+))", R"(\1(\2 + \3))"},

    // Units.
    {R"(\bdollars?\b)", "$"},
    {R"(\beuros?\b)", "€"},
    {R"((?:\bdegrees? |° ?)(?:celsius|c)\b)", " °C"},
    {R"((?:\bdegrees? |° ?)(?:fahrenheit|f)\b)", " °F"},
    {R"(\b(?:square|sq\.?) (\pL+))", R"(\1^2)"},
    {R"(\bcubic (\pL+))", R"(\1^3)"},
    {R"(\bfluid ounces?\b|\bfl\.? oz\b)", "floz"},
    {R"((\d|\b)(nautical|light|metric)[ -](miles?|years?|tons?)\b)", R"(\1\2_\3)"},
    {R"((\d|\b)mph\b)", R"(\1 mi/h)"},
    {R"((\d|\b)kph\b)", R"(\1 km/h)"},
    {R"((\d|\b)mbps\b)", R"(\1 Mb/s)"},
};

}  // namespace

std::string ToNotation(std::string query) {
  static const auto* const patterns = [] {
    auto* compiled = new std::deque<RE2>;
    for (const auto& rule : kRules) compiled->emplace_back(std::string("(?i)") + rule.pattern);
    return compiled;
  }();
  for (size_t i = 0; i < std::size(kRules); ++i) {
    RE2::GlobalReplace(&query, (*patterns)[i], kRules[i].replacement);
  }
  return query;
}

}  // namespace repartee::calculator
