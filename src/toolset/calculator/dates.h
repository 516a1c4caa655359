#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace repartee::calculator {

// Answers a question about the calendar or the clock; docs/tools.md gives the forms. Any other
// query gives empty text. "Today" is the day that `now` falls on in `zone`.
absl::StatusOr<std::string> AnswerDateQuestion(std::string_view query, absl::Time now,
                                               absl::TimeZone zone);

}  // namespace repartee::calculator
