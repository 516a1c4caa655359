#include "src/toolset/calculator/calendar.h"

#include <re2/re2.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace repartee::calculator {
namespace {

using absl::CivilDay;

constexpr std::string_view kMonths[] = {"january",   "february", "march",    "april",
                                        "may",       "june",     "july",     "august",
                                        "september", "october",  "november", "december"};
constexpr std::string_view kWeekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                          "friday", "saturday", "sunday"};

absl::Status NotOfThisKind() { return absl::NotFoundError(""); }

// From 1, or 0 if `word` is neither one of `names` nor three or more of its first letters.
template <size_t kCount>
int NumberOf(const std::string& word, const std::string_view (&names)[kCount]) {
  for (size_t i = 0; i < kCount; ++i) {
    if (word.size() >= 3 && names[i].starts_with(word)) return i + 1;
  }
  return 0;
}

absl::StatusOr<CivilDay> ExistingDay(int64_t year, int month, int day) {
  const CivilDay date(year, month, day);
  if (year > 0 && date.month() == month && date.day() == day) return date;
  return absl::InvalidArgumentError("there is no such date");
}

absl::StatusOr<CivilDay> WithoutYear(int month, int day, CivilDay today, Occurrence occurrence) {
  if (occurrence == Occurrence::kThisYear) return ExistingDay(today.year(), month, day);
  const int step = occurrence == Occurrence::kNext ? 1 : -1;
  absl::StatusOr<CivilDay> date;
  for (int years = 0; years <= 8; ++years) {  // The longest wait for 29 February.
    date = ExistingDay(today.year() + step * years, month, day);
    if (date.ok() && step * (*date - today) >= 0) break;
  }
  return date;
}

absl::StatusOr<CivilDay> ReadDigits(const std::string& text) {
  static const LazyRE2 kYearFirst = {R"((\d{4})[-/](\d\d?)[-/](\d\d?))"};
  static const LazyRE2 kYearLast = {R"((\d\d?)([-/.])(\d\d?)[-/.](\d{4}))"};
  int year = 0, first = 0, second = 0;
  if (RE2::FullMatch(text, *kYearFirst, &year, &first, &second)) {
    return ExistingDay(year, first, second);
  }
  std::string mark;
  if (!RE2::FullMatch(text, *kYearLast, &first, &mark, &second, &year)) return NotOfThisKind();
  if (first > 12 || mark == ".") return ExistingDay(year, second, first);
  if (second > 12 || first == second) return ExistingDay(year, first, second);
  return absl::InvalidArgumentError(
      absl::StrCat(text, " could have the day or the month first; name the month"));
}

absl::StatusOr<CivilDay> ReadNamedMonth(std::string text, CivilDay today, Occurrence occurrence) {
  static const LazyRE2 kDayFirst = {R"((\d\d?)(?:st|nd|rd|th)? (?:of )?([a-z]+)\.?,?( \d{3,4}|))"};
  static const LazyRE2 kMonthFirst = {
      R"(([a-z]+)\.? (?:the )?(\d\d?)(?:st|nd|rd|th)?,?( \d{3,4}|))"};
  absl::StrReplaceAll({{"christmas eve", "24 dec"},
                       {"christmas day", "25 dec"},
                       {"christmas", "25 dec"},
                       {"new year's eve", "31 dec"},
                       {"new year's day", "1 jan"},
                       {"new year", "1 jan"},
                       {"halloween", "31 oct"}},
                      &text);
  int day = 0;
  std::string name, year;
  if (!RE2::FullMatch(text, *kDayFirst, &day, &name, &year) &&
      !RE2::FullMatch(text, *kMonthFirst, &name, &day, &year)) {
    return NotOfThisKind();
  }
  const int month = NumberOf(name, kMonths);
  if (month == 0) return NotOfThisKind();
  return year.empty() ? WithoutYear(month, day, today, occurrence)
                      : ExistingDay(std::stoi(year), month, day);
}

// The rows of one of the tz database's tables.
std::vector<std::vector<std::string>> ZoneTable(const std::string& name) {
  std::vector<std::vector<std::string>> rows;
  std::ifstream file("/usr/share/zoneinfo/" + name);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with('#')) rows.push_back(absl::StrSplit(line, '\t'));
  }
  return rows;
}

// Only these names are ever loaded, since the library remembers each one that it is asked for.
std::map<std::string, std::string> ZonesByPlace() {
  // People say EST and CET in summer too.
  std::map<std::string, std::string> zones = {{"utc", "UTC"},
                                              {"gmt", "UTC"},
                                              {"est", "America/New_York"},
                                              {"edt", "America/New_York"},
                                              {"pst", "America/Los_Angeles"},
                                              {"pdt", "America/Los_Angeles"},
                                              {"cet", "Europe/Paris"},
                                              {"cest", "Europe/Paris"},
                                              {"uk", "Europe/London"},
                                              {"england", "Europe/London"},
                                              {"germany", "Europe/Berlin"},
                                              {"spain", "Europe/Madrid"},
                                              {"china", "Asia/Shanghai"},
                                              {"beijing", "Asia/Shanghai"},
                                              {"delhi", "Asia/Kolkata"},
                                              {"new delhi", "Asia/Kolkata"},
                                              {"mumbai", "Asia/Kolkata"},
                                              {"california", "America/Los_Angeles"},
                                              {"san francisco", "America/Los_Angeles"},
                                              {"new york city", "America/New_York"}};
  std::multimap<std::string, std::string> by_country;
  for (const std::vector<std::string>& row : ZoneTable("zone.tab")) {
    if (row.size() < 3) continue;
    const std::string name = absl::AsciiStrToLower(row[2]);
    zones.emplace(name, row[2]);
    zones.emplace(absl::StrReplaceAll(name.substr(name.rfind('/') + 1), {{"_", " "}}), row[2]);
    by_country.emplace(row[0], row[2]);
  }
  for (const std::vector<std::string>& row : ZoneTable("iso3166.tab")) {
    if (row.size() < 2 || by_country.count(row[0]) != 1) continue;
    zones.emplace(absl::AsciiStrToLower(row[1]), by_country.find(row[0])->second);
  }
  return zones;
}

}  // namespace

absl::StatusOr<CivilDay> ReadDate(const std::string& text, CivilDay today, Occurrence occurrence) {
  static const LazyRE2 kWeekday = {"(next |last |)([a-z]+)"};
  static const LazyRE2 kAfterWeekday = {R"([a-z]+day,? (.*\d.*))"};
  if (text == "today" || text == "now") return today;
  if (text == "tomorrow") return today + 1;
  if (text == "yesterday") return today - 1;
  if (std::string which, name;
      RE2::FullMatch(text, *kWeekday, &which, &name) && NumberOf(name, kWeekdays) > 0) {
    const auto weekday = static_cast<absl::Weekday>(NumberOf(name, kWeekdays) - 1);
    if (which == "next ") return absl::NextWeekday(today, weekday);
    if (which == "last " || occurrence == Occurrence::kLast)
      return absl::PrevWeekday(today, weekday);
    return absl::NextWeekday(today - 1, weekday);
  }
  std::string date = text;
  RE2::FullMatch(text, *kAfterWeekday, &date);
  const absl::StatusOr<CivilDay> day = ReadDigits(date);
  return absl::IsNotFound(day.status()) ? ReadNamedMonth(date, today, occurrence) : day;
}

absl::StatusOr<absl::Duration> ReadClock(const std::string& text) {
  static const LazyRE2 kClock = {R"((\d\d?)(?::(\d\d))?(?: ?([ap])\.?m\.?)?)"};
  if (text == "midnight") return absl::ZeroDuration();
  if (text == "noon") return absl::Hours(12);
  int hour = 0;
  std::string minutes, half;
  if (!RE2::FullMatch(text, *kClock, &hour, &minutes, &half) || (minutes + half).empty()) {
    return NotOfThisKind();
  }
  const int minute = minutes.empty() ? 0 : std::stoi(minutes);
  if (minute > 59 || hour > (half.empty() ? 23 : 12)) {
    return absl::InvalidArgumentError("there is no such time of day");
  }
  if (!half.empty()) hour = hour % 12 + (half == "p" ? 12 : 0);
  return absl::Hours(hour) + absl::Minutes(minute);
}

absl::StatusOr<absl::TimeZone> ReadPlace(const std::string& text) {
  static const auto* const zones = new std::map(ZonesByPlace());
  const auto name = zones->find(text);
  absl::TimeZone zone;
  if (name == zones->end() || !absl::LoadTimeZone(name->second, &zone)) return NotOfThisKind();
  return zone;
}

CivilDay AddMonths(CivilDay day, int64_t months) {
  const absl::CivilMonth month = absl::CivilMonth(day) + months;
  return std::min(CivilDay(month) + (day.day() - 1), CivilDay(month + 1) - 1);
}

}  // namespace repartee::calculator
