#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "repartee/v1/config.pb.h"
#include "src/toolset/toolset.h"

namespace repartee {

// The tools that `config` turns on, in the order of their results. A bad setting is an error that
// names it.
absl::StatusOr<std::unique_ptr<Toolset>> ToolsetOf(const v1::Config& config);

// `config.dialog`, with the examples of the operator's tools among its own.
v1::DialogConfig DialogConfigOf(const v1::Config& config);

}  // namespace repartee
