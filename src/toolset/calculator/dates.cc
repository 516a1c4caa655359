#include "src/toolset/calculator/dates.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <deque>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "src/base/status.h"
#include "src/toolset/calculator/calendar.h"
#include "src/toolset/calculator/expression.h"
#include "src/toolset/calculator/phrasing.h"

namespace repartee::calculator {
namespace {

using absl::CivilDay;
using Answer = absl::StatusOr<std::string>;  // NOT_FOUND when the query is of another kind.

struct Question {
  std::array<std::string, 3> parts;  // What its form captured.
  absl::Time now;
  absl::TimeZone zone;

  CivilDay today() const { return absl::ToCivilDay(now, zone); }
};

// Months and days vary in length, so each is counted apart.
struct Period {
  int64_t months = 0, days = 0, minutes = 0;
};

std::string Count(int64_t count, const std::string& unit) {
  return absl::StrCat(count, " ", unit, std::abs(count) == 1 ? "" : "s");
}

// "2 weeks and 1 day", or "2 weeks" if nothing is left over.
std::string Counts(int64_t count, const std::string& unit, int64_t rest,
                   const std::string& smaller) {
  if (rest == 0) return Count(count, unit);
  return count == 0 ? Count(rest, smaller) : Count(count, unit) + " and " + Count(rest, smaller);
}

Answer DateText(CivilDay day) {
  if (day.year() < 1 || day.year() > 9999)
    return absl::OutOfRangeError("the year is not from 1 to 9999");
  const auto format = [&](const char* pattern) {
    return absl::FormatTime(pattern, absl::FromCivil(day, absl::UTCTimeZone()),
                            absl::UTCTimeZone());
  };
  return absl::StrCat(format("%A, "), day.day(), format(" %B %Y"));
}

std::string TimeText(absl::Time time, absl::TimeZone zone) {
  return absl::FormatTime("%H:%M %Z on %A", time, zone);
}

// `amount` is anything that the calculator reads as a plain number.
absl::StatusOr<int64_t> Scaled(const std::string& amount, int scale) {
  ASSIGN_OR_RETURN(const auto lexemes,
                   Lex(ToNotation(amount == "a" || amount == "an" ? "1" : amount)));
  const absl::StatusOr<Quantity> quantity =
      lexemes.empty() ? absl::NotFoundError("") : Evaluate(lexemes);
  const Number::Result number = quantity.ok() ? ValueIn(*quantity, {}) : quantity.status();
  if (!number.ok()) return absl::NotFoundError("");
  ASSIGN_OR_RETURN(const Number scaled, Number::Multiply(*number, Number(scale)));
  if (const std::optional<int> whole = scaled.ToInt()) return *whole;
  return absl::OutOfRangeError("the period is too long, or not whole months, days or minutes");
}

absl::StatusOr<Period> ReadPeriod(const std::string& text, int sign) {
  static const LazyRE2 kPart = {
      R"((.+?) ?(year|month|week|day|hour|hr|minute|min)s?\b,?(?: and)? ?)"};
  static const std::map<std::string, std::pair<int64_t Period::*, int>> kUnits = {
      {"year", {&Period::months, 12}},   {"month", {&Period::months, 1}},
      {"week", {&Period::days, 7}},      {"day", {&Period::days, 1}},
      {"hour", {&Period::minutes, 60}},  {"hr", {&Period::minutes, 60}},
      {"minute", {&Period::minutes, 1}}, {"min", {&Period::minutes, 1}}};
  Period period;
  re2::StringPiece rest = text;
  for (std::string amount, unit; !rest.empty();) {
    if (!RE2::Consume(&rest, *kPart, &amount, &unit)) return absl::NotFoundError("");
    const auto [field, scale] = kUnits.at(unit);
    ASSIGN_OR_RETURN(const int64_t count, Scaled(amount, scale));
    period.*field += sign * count;
  }
  return period;
}

Answer Shifted(const Question& asked, const std::string& start, const std::string& length,
               int sign) {
  const absl::StatusOr<CivilDay> day = ReadDate(start, asked.today());
  const absl::StatusOr<absl::Duration> clock = ReadClock(start);
  if (absl::IsNotFound(day.status()) && absl::IsNotFound(clock.status())) return day.status();
  ASSIGN_OR_RETURN(const Period period, ReadPeriod(length, sign));
  if (!day.ok() && !absl::IsNotFound(day.status())) return day.status();
  if (day.ok() && period.minutes == 0)
    return DateText(AddMonths(*day, period.months) + period.days);
  if (period.months != 0) return absl::NotFoundError("");
  const absl::Duration duration = absl::Hours(24 * period.days) + absl::Minutes(period.minutes);
  if (start == "now") return TimeText(asked.now + duration, asked.zone);
  RETURN_IF_ERROR(clock.status());
  const absl::Time time = absl::UnixEpoch() + *clock + duration;
  const int64_t days = absl::ToCivilDay(time, absl::UTCTimeZone()) - CivilDay();
  std::string text = absl::FormatTime("%H:%M", time, absl::UTCTimeZone());
  if (days == 0) return text;
  return absl::StrCat(text, ", ", Count(std::abs(days), "day"), days > 0 ? " later" : " earlier");
}

int64_t WholeMonths(CivilDay first, CivilDay last) {
  const int64_t months = absl::CivilMonth(last) - absl::CivilMonth(first);
  return AddMonths(first, months) > last ? months - 1 : months;
}

std::string DaysBetween(CivilDay first, CivilDay last, const std::string& unit) {
  if (last < first) return "minus " + DaysBetween(last, first, unit);
  const int64_t days = last - first;
  if (unit == "minutes") return Count(days * 24 * 60, "minute");
  if (unit == "hours") return Count(days * 24, "hour");
  if (unit == "weeks") return Counts(days / 7, "week", days % 7, "day");
  if (unit != "months" && unit != "years") return Count(days, "day");
  const int size = unit == "years" ? 12 : 1;
  const int64_t count = WholeMonths(first, last) / size;
  return Counts(count, size == 1 ? "month" : "year", last - AddMonths(first, count * size), "day");
}

absl::StatusOr<absl::Duration> ClockOrNow(const Question& asked, const std::string& text) {
  if (text != "now") return ReadClock(text);
  const absl::CivilMinute minute = absl::ToCivilMinute(asked.now, asked.zone);
  return absl::Hours(minute.hour()) + absl::Minutes(minute.minute());
}

Answer Interval(const Question& asked, const std::string& unit, const std::string& from,
                const std::string& to, bool either_order = false) {
  const absl::StatusOr<absl::Duration> start = ClockOrNow(asked, from), end = ClockOrNow(asked, to);
  if (start.ok() && end.ok()) {
    const int64_t minutes =
        absl::ToInt64Minutes((*end - *start + absl::Hours(24)) % absl::Hours(24));
    return unit == "minutes" ? Count(minutes, "minute")
                             : Counts(minutes / 60, "hour", minutes % 60, "minute");
  }
  ASSIGN_OR_RETURN(
      const CivilDay first,
      ReadDate(from, asked.today(), to == "now" ? Occurrence::kLast : Occurrence::kThisYear));
  // An end without a year follows the start, but "today" is still today.
  const bool relative = to == "now" || to == "today" || to == "tomorrow" || to == "yesterday" ||
                        to.starts_with("next ") || to.starts_with("last ");
  ASSIGN_OR_RETURN(const CivilDay last,
                   ReadDate(to, relative ? asked.today() : first, Occurrence::kNext));
  if ((from == "now" || to == "now") && (unit == "hours" || unit == "minutes")) {
    const auto time = [&](const std::string& text, CivilDay day) {
      return text == "now" ? asked.now : absl::FromCivil(day, asked.zone);
    };
    const absl::Duration length = time(to, last) - time(from, first);
    return unit == "hours" ? Count(absl::ToInt64Hours(length), "hour")
                           : Count(absl::ToInt64Minutes(length), "minute");
  }
  return either_order && last < first ? DaysBetween(last, first, unit)
                                      : DaysBetween(first, last, unit);
}

Answer Today(const Question& asked) {
  absl::TimeZone zone = asked.zone;
  if (!asked.parts[1].empty()) {
    ASSIGN_OR_RETURN(zone, ReadPlace(asked.parts[1]));
  }
  const std::string& wanted = asked.parts[0];
  if (wanted == "time") return TimeText(asked.now, zone);
  if (wanted == "year") return absl::FormatTime("%Y", asked.now, zone);
  if (wanted == "month") return absl::FormatTime("%B %Y", asked.now, zone);
  return DateText(absl::ToCivilDay(asked.now, zone));
}

Answer TimeElsewhere(const Question& asked) {
  ASSIGN_OR_RETURN(const absl::Duration clock, ReadClock(asked.parts[0]));
  ASSIGN_OR_RETURN(const absl::TimeZone from, ReadPlace(asked.parts[1]));
  ASSIGN_OR_RETURN(const absl::TimeZone to, ReadPlace(asked.parts[2]));
  const absl::CivilMinute midnight(absl::ToCivilDay(asked.now, from));
  return TimeText(absl::FromCivil(midnight + absl::ToInt64Minutes(clock), from), to);
}

Answer Weekday(const Question& asked) {
  ASSIGN_OR_RETURN(const CivilDay day, ReadDate(asked.parts[0], asked.today()));
  return DateText(day);
}

Answer Age(const Question& asked) {
  ASSIGN_OR_RETURN(const CivilDay born, ReadDate(asked.parts[0], asked.today()));
  if (born > asked.today()) return absl::InvalidArgumentError("that date is still to come");
  return Count(WholeMonths(born, asked.today()) / 12, "year");
}

Answer DaysIn(const Question& asked) {
  const bool whole_year = asked.parts[0].empty();
  ASSIGN_OR_RETURN(const CivilDay first,
                   ReadDate(absl::StrCat("1 ", whole_year ? "jan" : asked.parts[0], asked.parts[1]),
                            asked.today()));
  return Count(AddMonths(first, whole_year ? 12 : 1) - first, "day");
}

Answer LeapYear(const Question& asked) {
  return std::string(CivilDay(std::stoi(asked.parts[0]), 2, 29).month() == 2 ? "yes" : "no");
}

// The first that matches the whole query, and whose parts can be read, answers it.
constexpr struct {
  const char* pattern;
  Answer (*answer)(const Question&);
} kForms[] = {
    {"(?:today's |current |local )?(time|date|day|day of week|year|month)(?: is it| it is| are we "
     "in)?"
     "(?: is| now| right now| today)*(?: in (.+?))?(?: now| right now| today)?",
     Today},
    {"(today|tomorrow|yesterday)(?:'s date)?", Weekday},
    {"(?:day of week|day|date|weekday)(?: is| was| will| did| does| of| for| on)?(?: it)?(?: be)? "
     "(.+?)(?: on| be| fall on)?",
     Weekday},
    {R"((?:time is )?(\d[\d:]* ?(?:[ap]\.?m\.?)?|noon|midnight) (?:in )?(.+?)(?: time)? (?:in|to) (.+?)(?: time)?)",
     TimeElsewhere},
    {"(?:how old is|how old am i|age)(?: someone| a person| of someone)?(?: if i was)? born (?:on "
     ")?(.+)",
     Age},
    {R"(is (\d{1,4}) a leap year)", LeapYear},
    {R"(days (?:are there |are |were there )?in(?: ([a-z]+))?( \d{4}|))", DaysIn},

    {"{unit} between (.+) and (.+)",
     [](const Question& q) { return Interval(q, q.parts[0], q.parts[1], q.parts[2], true); }},
    {"{unit} from (.+) (?:to|until|till) (.+)",
     [](const Question& q) { return Interval(q, q.parts[0], q.parts[1], q.parts[2]); }},
    {"{unit} (?:until|till|to|before) (.+)",
     [](const Question& q) { return Interval(q, q.parts[0], "now", q.parts[1]); }},
    {"{unit} (?:since|ago was) (.+)",
     [](const Question& q) { return Interval(q, q.parts[0], q.parts[1], "now"); }},

    {"{when}in (.+)", [](const Question& q) { return Shifted(q, "now", q.parts[0], 1); }},
    {"{when}(.+) ago", [](const Question& q) { return Shifted(q, "now", q.parts[0], -1); }},
    {"{when}(.+) (after|from|before) (.+)",
     [](const Question& q) {
       return Shifted(q, q.parts[2], q.parts[0], q.parts[1] == "before" ? -1 : 1);
     }},
    {R"((.+?) ?(\+| plus | minus | - ) ?(.+))",
     [](const Question& q) {
       return Shifted(q, q.parts[0], q.parts[2],
                      q.parts[1] == "+" || q.parts[1] == " plus " ? 1 : -1);
     }},
    {"(.+) (?:-|minus) (.+)",
     [](const Question& q) { return Interval(q, "", q.parts[1], q.parts[0]); }},
};

const std::deque<RE2>& Patterns() {
  static const auto* const patterns = [] {
    auto* compiled = new std::deque<RE2>;
    for (const auto& form : kForms) {
      compiled->emplace_back(absl::StrReplaceAll(
          form.pattern,
          {{"{unit}",
            "(minutes|hours|days|weeks|months|years|time|how long)"
            "(?: are| is| it| there| left| have| has| passed| been)*"},
           {"{when}", "(?:(?:day|date|time)(?: is| was| will)?(?: it)?(?: be)? )?"}}));
    }
    return compiled;
  }();
  return *patterns;
}

// In lower case, and without the words that only make it a question.
std::string Essence(std::string_view query) {
  static const LazyRE2 kSpace = {R"((?:[\s\pZ"?]|\bthe\b)+)"};
  static const LazyRE2 kPadding = {
      R"(^ ?(?:(?:please|can you|could you|tell me|calculate|convert|what is|what's|what was|what|which|)"
      R"(how many|number of),? )*|(?:[ ,.=]|\bplease\b)+$)"};
  std::string text = absl::StrReplaceAll(absl::AsciiStrToLower(std::string(query)), {{"’", "'"}});
  RE2::GlobalReplace(&text, *kSpace, " ");
  RE2::GlobalReplace(&text, *kPadding, "");
  return text;
}

}  // namespace

absl::StatusOr<std::string> AnswerDateQuestion(std::string_view query, absl::Time now,
                                               absl::TimeZone zone) {
  const std::string text = Essence(query);
  for (size_t i = 0; i < std::size(kForms); ++i) {
    const RE2& pattern = Patterns()[i];
    Question asked{.now = now, .zone = zone};
    std::array<re2::StringPiece, 4> match;
    if (!pattern.Match(text, 0, text.size(), RE2::ANCHOR_BOTH, match.data(), match.size()))
      continue;
    for (size_t part = 0; part < asked.parts.size(); ++part)
      asked.parts[part] = std::string(match[part + 1]);
    Answer answer = kForms[i].answer(asked);
    if (!absl::IsNotFound(answer.status())) return answer;
  }
  return std::string();
}

}  // namespace repartee::calculator
