#pragma once

#include <functional>

#include "absl/status/status.h"
#include "src/backend/communicator.h"

namespace repartee {

// Runs `body` on `count` threads, which are the ranks of one communicator over host memory, and
// returns the first failure. Once a rank has returned, the others' calls fail as UNAVAILABLE.
absl::Status RunOnThreadRanks(int count, const std::function<absl::Status(Communicator&)>& body);

}  // namespace repartee
