// What can be known about a request before it runs.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "src/batch/executor.h"
#include "src/engine/request.h"

namespace repartee {

// INVALID_ARGUMENT, naming the field, for a request that is malformed or could never fit.
absl::Status CheckRequest(const Request& request, const ExecutorCapacity& capacity);

// Whether its probes are an adapter's, which have attributes in place of tokens.
bool ProbesAttributes(const Request& request);

// The keys that a branch of `tokens` tokens stores: its own and the stem's. Without probes, nothing
// reads the stem's or the last token's.
int64_t BranchKeys(const Request& request, int64_t tokens);

// The most pages that the request holds at once, with no help from the prefix cache.
int64_t PeakPages(const Request& request, const StepLimits& limits);

}  // namespace repartee
