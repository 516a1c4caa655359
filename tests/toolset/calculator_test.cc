#include "src/toolset/calculator/calculator.h"

#include <random>
#include <thread>

#include "src/text/utf8.h"
#include "src/toolset/calculator/dates.h"
#include "tests/status_matchers.h"

namespace repartee {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

// The answer, "error: ..." or, for a query that is not arithmetic, "".
std::string Ask(const std::string& query) {
  const auto results = Calculator().Query(query, {});
  if (!results.ok()) return "error: " + std::string(results.status().message());
  return results->empty() ? "" : results->front().text;
}

void ExpectAnswers(std::initializer_list<std::pair<const char*, const char*>> cases) {
  for (const auto& [query, answer] : cases) EXPECT_EQ(Ask(query), answer) << query;
}

void ExpectErrors(std::initializer_list<std::pair<std::string, const char*>> cases) {
  for (const auto& [query, cause] : cases) {
    EXPECT_THAT(Ask(query), testing::AllOf(StartsWith("error: "), HasSubstr(cause)))
        << query.substr(0, 60);
  }
}

TEST(Calculator, IsExact) {
  ExpectAnswers({{"135+7721", "7856"},
                 {"2^100", "1267650600228229401496703205376"},
                 {"0.1 + 0.2", "0.3"},
                 {"1/3*3", "1"},
                 {"987654321 * 123456789", "121932631112635269"},
                 {"25!", "15511210043330985984000000"},
                 {"sqrt(2^200)", "1267650600228229401496703205376"},
                 {"1e30 + 1 - 1e30", "1"},
                 {"2^-20", "0.00000095367431640625"}});
  EXPECT_EQ(Ask("10^999").size(), 1000);
}

TEST(Calculator, FollowsPrecedence) {
  ExpectAnswers({{"2 + 3 * 4", "14"},
                 {"8 / 4 / 2", "1"},
                 {"2^3^2", "512"},
                 {"-2^2", "-4"},
                 {"2(3 + 4)", "14"},
                 {"71+-3", "68"},
                 {"-7 // 2", "-4"},
                 {"-7 mod 3", "2"},
                 {"10 % 4", "2"},
                 {"5 % -2", "-1"},
                 {"(-8)^(1/3)", "-2"},
                 {"(-2)^3", "-8"}});
}

// Expected digits are Python's, from `decimal` and `math`.
TEST(Calculator, PrintsOnlyDigitsThatItKnows) {
  ExpectAnswers({{"2/3", "0.666666667"},
                 {"123456789/7", "17636684.1429"},
                 {"1/3e20", "3.33333333e-21"},
                 {"sqrt(2)", "1.41421356"},
                 {"1.004167^360", "4.46827825"},
                 {"e^100", "2.68811714e+43"},
                 {"sin(pi)", "0"},
                 {"sqrt(2)^2 - 2", "0"},
                 {"floor(log(1000))", "3"}});
}

TEST(Calculator, HasFunctions) {
  ExpectAnswers({{"sin(30°)", "0.5"},
                 {"cos(0)", "1"},
                 {"atan(1) in degrees", "45 degrees"},
                 {"ln(e)", "1"},
                 {"log(8, 2)", "3"},
                 {"log2(1,024)", "10"},
                 {"abs(-3)", "3"},
                 {"round(2.675, 2)", "2.68"},
                 {"round(-2.5)", "-3"},
                 {"ceil(2.1)", "3"},
                 {"gcd(120,180)", "60"},
                 {"lcm(4, 6)", "12"},
                 {"max(1,250, 900)", "1250"},
                 {"min(1 mi, 1 km)", "1 km"},
                 {"pow(2,100) / 2^99", "2"},
                 {"mean(1, 2, 6)", "3"}});
}

TEST(Calculator, HasPercentagesAndMoney) {
  ExpectAnswers({{"15% of 80", "12"},
                 {"80 + 15%", "92"},
                 {"80 - 15 percent", "68"},
                 {"10% + 5%", "0.15"},
                 {"20% off $50", "$40"},
                 {"$1,250.50 × 3", "$3751.50"},
                 {"$20 + 5", "$25"},
                 {"20 dollars + 5", "$25"},
                 {"$100 / $8", "12.5"},
                 {"€3 - €5", "-€2"},
                 {"$20 per hour * 90 min", "$30"},
                 {"$2 + 50 cents", "$2.50"},
                 {"12 is what percent of 80", "15 percent"}});
}

TEST(Calculator, ReadsWhatPeopleType) {
  ExpectAnswers({{"What is 12 times 12?", "144"},
                 {"what’s 1,000,000 ÷ 8 =", "125000"},
                 {" Calculate: 7 − 9. \n", "-2"},
                 {"\"3 x 4\"", "12"},
                 {"10x10", "100"},
                 {"6 * 7 = 43", "42"},
                 {"\\(6 \\times 7\\)", "42"},
                 {"twenty-five divided by five", "5"},
                 {"1.5 million + 250k", "1750000"},
                 {"2 to the power of 10", "1024"},
                 {"12²", "144"},
                 {"what is the square root of 144", "12"},
                 {"subtract 3 from 10", "7"},
                 {"the product of 12 and 11", "132"},
                 {"2 1/2 * 2", "5"},
                 {"1½ + ¼", "1.75"}});
}

// Expected figures follow from the units' legal definitions.
TEST(Calculator, HasUnits) {
  ExpectAnswers({{"2 lb + 3 kg", "8.61386787 lb"},
                 {"2 lb plus 3 kg", "8.61386787 lb"},
                 {"2 LBS + 3KG", "8.61386787 LBS"},
                 {"1 lb in oz", "16 oz"},
                 {"1 lb - 0.45359237 kg", "0 lb"},
                 {"1 gallon to liters", "3.78541178 liters"},
                 {"1/2 cup in fl oz", "4 floz"},
                 {"5 ft 11 in in cm", "180.34 cm"},
                 {"1 ft in in", "12 in"},
                 {"how many feet are in 3 miles?", "15840 feet"},
                 {"100 °C in °F", "212 °F"},
                 {"convert 32 degrees Fahrenheit to C", "0 C"},
                 {"-40 F to celsius", "-40 celsius"},
                 {"60 mph * 90 minutes", "90 mi"},
                 {"100 km / 2 h", "50 km/h"},
                 {"3 × 10^8 m/s in km/s", "300000 km/s"},
                 {"2 m * 50 cm", "1 m^2"},
                 {"1 acre in square feet", "43560 feet^2"},
                 {"1 m^3 / 1 L", "1000"},
                 {"2 kWh in MJ", "7.2 MJ"},
                 {"1 GB / 100 Mbps", "80 s"},
                 {"how many seconds in a day", "86400 seconds"},
                 {"2 years in days", "730 days"}});
}

// It is Thursday, 28 March 2024, at 23:30 in London, three days before the clocks change there.
void ExpectDates(std::initializer_list<std::pair<const char*, const char*>> cases) {
  absl::TimeZone london;
  ASSERT_TRUE(absl::LoadTimeZone("Europe/London", &london));
  for (const auto& [query, expected] : cases) {
    const auto answer =
        calculator::AnswerDateQuestion(query, absl::FromUnixSeconds(1711668600), london);
    EXPECT_EQ(answer.value_or(std::string(answer.status().message())), expected) << query;
  }
}

// Expected values are those of Python's datetime and zoneinfo.
TEST(Calculator, TellsTheTime) {
  ExpectDates({{"What time is it?", "23:30 GMT on Thursday"},
               {"what’s the time in Tokyo right now", "08:30 JST on Friday"},
               {"current time in India", "05:00 IST on Friday"},
               {"What is today's date?", "Thursday, 28 March 2024"},
               {"what day is it in Sydney", "Friday, 29 March 2024"},
               {"what year is it", "2024"},
               {"3pm New York time in Paris", "20:00 CET on Thursday"},
               {"72 hours from now", "00:30 BST on Monday"},
               {"9:30 + 1.5 hours", "11:00"},
               {"3 hours and 15 minutes after 10 p.m.", "01:15, 1 day later"},
               {"hours between 9am and 5:30pm", "8 hours and 30 minutes"},
               {"how long until midnight", "30 minutes"},
               {"hours until tomorrow", "0 hours"},
               {"25:00 + 1 hour", "there is no such time of day"}});
  EXPECT_THAT(Ask("what year is it"), testing::MatchesRegex("2[0-9]{3}"));
}

TEST(Calculator, CountsDays) {
  ExpectDates({{"What day of the week was July 4th, 1776?", "Thursday, 4 July 1776"},
               {"tomorrow", "Friday, 29 March 2024"},
               {"what date is next Thursday", "Thursday, 4 April 2024"},
               {"2024-01-31 + 1 month", "Thursday, 29 February 2024"},
               {"2024-11-15 - 30 days", "Wednesday, 16 October 2024"},
               {"What day will it be in three weeks?", "Thursday, 18 April 2024"},
               {"1,000 days before 25/12/2024", "Thursday, 31 March 2022"},
               {"a year ago", "Tuesday, 28 March 2023"},
               {"2024-11-15 - 2024-01-01", "319 days"},
               {"How many days are there between 1 Mar 2024 and 1 Feb 2024?", "29 days"},
               {"days from Dec 20 to Jan 5", "16 days"},
               {"how many days until Christmas", "272 days"},
               {"days since christmas", "94 days"},
               {"weeks until 12/25/2024", "38 weeks and 6 days"},
               {"years since 20 July 1969", "54 years and 252 days"},
               {"how old is someone born on 29 March 2000", "23 years"},
               {"days in February 1900", "28 days"},
               {"is 2000 a leap year", "yes"},
               {"30 February 2024 + 1 day", "there is no such date"},
               {"today + 9000 years", "the year is not from 1 to 9999"},
               {"days since 01/02/2024",
                "01/02/2024 could have the day or the month first; name the month"}});
  for (const char* query :
       {"time in a bottle", "days in paris", "28 days later", "day of the dead",
        "2 hours + 0.5 minutes", "10 - 3", "how many days in a year", "2 years in days"}) {
    ExpectDates({{query, ""}});
  }
}

TEST(Calculator, LeavesOtherQueriesAlone) {
  for (const char* query : {"How old is Rafael Nadal?", "hello in French", "", "?", "C++", "*",
                            "50 cent", "12 bar", "2024-11-15", "12/25/2024", "555-0100", "2x + 3",
                            "0x10", "9 am + 3 pm", "7 wonders of the world", "K-2", "\xff 1+1"}) {
    EXPECT_EQ(Ask(query), "") << query;
  }
}

TEST(Calculator, SaysWhyItCannotAnswer) {
  ExpectErrors({{"1/0", "division by zero"},
                {"0^-1", "division by zero"},
                {"sqrt(-1)", "not a real number"},
                {"ln(0)", "above 0"},
                {"tan(90 degrees)", "undefined"},
                {"sin(1e40)", "precisely"},
                {"2 kg + 3 m", "cannot convert m to kg"},
                {"2 s + 3 Hz", "cannot convert"},
                {"$5 + €3", "cannot convert"},
                {"20 °C + 50 °F", "different scales"},
                {"1,5 + 2", "with a point"},
                {"(2 + 3", "ends too soon"},
                {"2.5!", "whole number"},
                {"sqrt(1, 2)", "arguments"}});
}

TEST(Calculator, RefusesBlowUps) {
  ExpectErrors({{"7^7^7^7", "digits"},
                {"(((7^50)^50)^50)^50", "digits"},
                {"1e999999999", "digits"},
                {"1e-99999999999", "digits"},
                {"0.5^999999999", "digits"},
                {"99999999999!", "digits"},
                {"round(1, 999999999)", "digits"},
                {"(1 m)^999", "cannot raise"},
                {std::string(100'000, '('), "bytes long"},
                {std::string(500, '(') + "1", "nested"},
                {std::string(500, '-') + "1", "nested"}});
}

TEST(Calculator, AgreesWithMachineIntegers) {
  std::mt19937 random(1);
  std::uniform_int_distribution<int64_t> operand(1, 999'999'999);
  for (int trial = 0; trial < 300; ++trial) {
    const int64_t a = operand(random), b = operand(random), c = operand(random);
    const std::string sum =
        std::to_string(c) + " - " + std::to_string(a) + " * " + std::to_string(b);
    ASSERT_EQ(Ask(sum), std::to_string(c - a * b)) << sum;
    ASSERT_EQ(Ask(std::to_string(a * b) + " mod " + std::to_string(c)), std::to_string(a * b % c));
  }
}

TEST(Calculator, SurvivesRandomQueriesFromManyThreads) {
  const std::vector<std::string> pieces = {
      "0",       "1",    "7",     "2.5",   "1e900", "1,250", "+",          "-",       "*",
      "/",       "//",   "^",     "%",     "!",     "(",     ")",          ",",       " ",
      " kg",     " °F",  " in ",  "$",     " pi ",  " sqrt", " max(",      " round(", " tan",
      " floor(", "\xc3", "today", " days", " ago",  "9:30",  "days until "};
  std::vector<std::jthread> threads(4);
  for (int seed = 0; seed < 4; ++seed) {
    threads[seed] = std::jthread([&pieces, seed] {
      std::mt19937 random(seed);
      for (int trial = 0; trial < 3000; ++trial) {
        std::string query;
        for (int n = 1 + random() % 7; n > 0; --n) query += pieces[random() % pieces.size()];
        const std::string answer = Ask(query);
        ASSERT_TRUE(IsValidUtf8(answer)) << query;
        ASSERT_EQ(answer.find("nan"), std::string::npos) << query;
        ASSERT_EQ(answer.find("inf"), std::string::npos) << query;
      }
    });
  }
}

}  // namespace
}  // namespace repartee
