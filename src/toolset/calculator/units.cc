#include "src/toolset/calculator/units.h"

#include <udunits2.h>

#include <cmath>
#include <map>
#include <memory>
#include <mutex>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "src/base/status.h"

namespace repartee::calculator {
namespace {

// Everyday words that UDUNITS-2 lacks, reads as something else (to it, "oz" is a volume and "C"
// a charge), or defines to seven digits only. Words in lower case match in any case.
constexpr struct {
  const char* words;
  const char* definition;
} kEverydayUnits[] = {
    {"lb lbs", "pound"},
    {"oz ounce ounces", "pound/16"},
    {"st stone stones", "14 pound"},
    {"kg kgs kilo kilos", "kilogram"},
    {"km kms", "kilometer"},
    {"ml", "milliliter"},
    {"gal gallon gallons", "231 inch^3"},
    {"qt quart quarts", "57.75 inch^3"},
    {"pt pint pints", "28.875 inch^3"},
    {"cup cups", "14.4375 inch^3"},
    {"floz", "1.8046875 inch^3"},
    {"tbsp tablespoon tablespoons", "0.90234375 inch^3"},
    {"tsp teaspoon teaspoons", "0.30078125 inch^3"},
    {"acre acres", "43560 foot^2"},
    {"ha", "hectare"},
    {"secs", "second"},
    {"mins", "minute"},
    {"hrs", "hour"},
    {"yr yrs year years", "365 day"},
    {"month months", "730 hour"},
    {"decade decades", "3650 day"},
    {"century centuries", "36500 day"},
    {"c °c centigrade", "celsius"},
    {"f °f", "fahrenheit"},
    {"cal calorie calories", "4.184 joule"},
    {"kcal kilocalorie kilocalories", "4184 joule"},
    {"light_year light_years", "9460730472580800 meter"},
    {"wh", "watt hour"},
    {"kwh", "kilowatt hour"},
    {"MWh", "megawatt hour"},
    {"deg", "degree"},
    {"bit bits", "databit"},
    {"Kb", "1e3 databit"},
    {"Mb", "1e6 databit"},
    {"Gb", "1e9 databit"},
    {"byte bytes", "8 databit"},
    {"kb kilobyte kilobytes", "8e3 databit"},
    {"mb megabyte megabytes", "8e6 databit"},
    {"gb gigabyte gigabytes", "8e9 databit"},
    {"tb terabyte terabytes", "8e12 databit"},
    {"kib", "8192 databit"},
    {"mib", "8388608 databit"},
    {"gib", "8589934592 databit"},
    {"tib", "8796093022208 databit"},
    {"$ dollar dollars usd", "dollar"},
    {"cent cents", "dollar/100"},
    {"€ euro euros eur", "euro"},
    {"£ gbp", "sterling"},
    // Times of day and English words, which would be read as picometres, ares and so on.
    {"a am pm are at as", ""},
};
constexpr const char* kExtraBaseUnits[] = {"databit", "dollar", "euro", "sterling"};

constexpr double kRelativeError = 2e-15;  // UDUNITS-2 computes in doubles.

using UnitPointer = std::unique_ptr<ut_unit, decltype(&ut_free)>;
UnitPointer Own(ut_unit* unit) { return {unit, ut_free}; }

struct Database {
  std::mutex mutex;  // UDUNITS-2 keeps its parser and its status in globals.
  ut_system* system = nullptr;
  std::map<std::string, std::string> everyday;

  Database() {
    ut_set_error_message_handler(ut_ignore);
    system = ut_read_xml(nullptr);
    if (system == nullptr) return;
    for (const char* name : kExtraBaseUnits) {
      ut_map_name_to_unit(name, UT_ASCII, Own(ut_new_base_unit(system)).get());
    }
    for (const auto& [words, definition] : kEverydayUnits) {
      for (const auto word : absl::StrSplit(words, ' ')) everyday.emplace(word, definition);
    }
  }

  // Null unless `word` names a unit.
  UnitPointer Find(const std::string& word) const {
    const std::string lower = absl::AsciiStrToLower(word);
    for (const std::string& spelling : {word, lower}) {
      if (const auto found = everyday.find(spelling); found != everyday.end()) {
        const std::string& definition = found->second;
        return Own(definition.empty() ? nullptr : ut_parse(system, definition.c_str(), UT_UTF8));
      }
    }
    UnitPointer unit = Own(ut_parse(system, word.c_str(), UT_UTF8));
    return unit ? std::move(unit) : Own(ut_parse(system, lower.c_str(), UT_UTF8));
  }

  // Null if there is no such unit. UDUNITS-2 passes a null argument on as a null result.
  UnitPointer Find(const Unit& unit) const {
    if (unit.size() == 1 && unit[0].exponent == 1) return Find(unit[0].word);  // Keeps an offset.
    UnitPointer product = Own(ut_get_dimensionless_unit_one(system));
    for (const auto& [word, exponent] : unit) {
      product = Own(ut_multiply(product.get(), Own(ut_raise(Find(word).get(), exponent)).get()));
    }
    return product;
  }
};

absl::StatusOr<Database*> SharedDatabase() {
  static auto* const database = new Database;
  if (database->system == nullptr) {
    return absl::FailedPreconditionError(
        "cannot read the table of units; install libudunits2-data or set UDUNITS2_XML_PATH");
  }
  return database;
}

double Convert(ut_unit* from, ut_unit* to, double value) {
  const std::unique_ptr<cv_converter, decltype(&cv_free)> converter(ut_get_converter(from, to),
                                                                    cv_free);
  return converter ? cv_convert_double(converter.get(), value) : NAN;
}

}  // namespace

absl::StatusOr<bool> IsUnit(const std::string& word) {
  ASSIGN_OR_RETURN(Database* const database, SharedDatabase());
  const std::lock_guard lock(database->mutex);
  return database->Find(word) != nullptr;
}

bool IsCurrencySign(const std::string& word) { return word == "$" || word == "€" || word == "£"; }

absl::StatusOr<Conversion> FindConversion(const Unit& from, const Unit& to) {
  if (from == to) return Conversion{Number(1), Number(0)};
  ASSIGN_OR_RETURN(Database* const database, SharedDatabase());
  const std::lock_guard lock(database->mutex);
  const UnitPointer source = database->Find(from);
  const UnitPointer target = database->Find(to);
  // Through the ratio, because UDUNITS-2 would also convert a unit to its reciprocal.
  const UnitPointer ratio = Own(ut_divide(source.get(), target.get()));
  const double scale = Convert(ratio.get(), database->Find(Unit()).get(), 1);
  const double offset = Convert(source.get(), target.get(), 0);
  if (!std::isnormal(scale) || !std::isfinite(offset)) {
    const auto name = [](const Unit& u) { return u.empty() ? "a plain number" : UnitText(u); };
    return absl::InvalidArgumentError(
        absl::StrCat("cannot convert ", name(from), " to ", name(to)));
  }
  if (scale == 1 && offset == 0) return Conversion{Number(1), Number(0)};
  // An offset is a difference of larger numbers, and carries their error.
  return Conversion{
      Number::Estimate(scale, std::abs(scale) * kRelativeError),
      offset == 0 ? Number(0) : Number::Estimate(offset, std::abs(offset) * kRelativeError * 10)};
}

std::string UnitText(const Unit& unit) {
  std::string above;
  std::string below;
  for (const auto& [word, exponent] : unit) {
    std::string& side = exponent > 0 ? above : below;
    absl::StrAppend(&side, exponent < 0 ? "/" : side.empty() ? "" : " ", word);
    if (std::abs(exponent) > 1) absl::StrAppend(&side, "^", std::abs(exponent));
  }
  return above + below;
}

}  // namespace repartee::calculator
