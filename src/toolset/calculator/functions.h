// The calculator's named functions, such as sqrt and max. Names are in lower case.
#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "src/toolset/calculator/quantity.h"

namespace repartee::calculator {

bool IsFunction(const std::string& name);
bool NeedsSeveralArguments(const std::string& name);

// `name` must be a function's.
absl::StatusOr<Quantity> CallFunction(const std::string& name, std::span<const Quantity> arguments);

}  // namespace repartee::calculator
