// Dates, times of day and places, as people write them. All text is in lower case.
//
// A reader fails with NOT_FOUND when the text is not of its kind, and with INVALID_ARGUMENT when it
// is, but is impossible or ambiguous.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace repartee::calculator {

// What "25 december" or "friday" means.
enum class Occurrence { kThisYear, kNext, kLast };

absl::StatusOr<absl::CivilDay> ReadDate(const std::string& text, absl::CivilDay today,
                                        Occurrence occurrence = Occurrence::kThisYear);
// The time since midnight.
absl::StatusOr<absl::Duration> ReadClock(const std::string& text);
// A zone of the tz database, by its name, its city, or a country that has only that one.
absl::StatusOr<absl::TimeZone> ReadPlace(const std::string& text);

// A day that the month lacks becomes its last.
absl::CivilDay AddMonths(absl::CivilDay day, int64_t months);

}  // namespace repartee::calculator
