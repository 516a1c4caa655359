#pragma once

#include "absl/status/statusor.h"
#include "src/batch/batch.h"

namespace repartee {

struct ExecutorCapacity {
  StepLimits step;
  int pages = 0;        // In the key-value cache.
  int window = 0;       // Positions run from 0 to window - 1.
  int token_count = 0;  // Valid ids, which leaves out a checkpoint's padding rows.
  // How many steps may be submitted and not yet collected: 2 on a GPU, 1 on a CPU.
  int steps_in_flight = 1;
  bool has_adapter = false;  // Whether a batch may have attributes.
};

// Runs steps in the order given. Calls come from one thread at a time. An error from either call
// is final: the executor runs nothing after it.
class Executor {
 public:
  virtual ~Executor() = default;

  virtual ExecutorCapacity capacity() const = 0;
  // Starts a step, and keeps no reference to `batch`.
  virtual absl::Status Submit(const Batch& batch) = 0;
  // Waits for the oldest step not yet collected.
  virtual absl::StatusOr<StepResult> Collect() = 0;
};

}  // namespace repartee
