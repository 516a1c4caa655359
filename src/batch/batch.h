// The one description of a model step. Prefill, sampling and scoring are all rows that read spans
// of cached keys, so one batch may mix them, from many turns.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "kernels/common/step.h"

namespace repartee {

struct Batch {
  std::vector<Row> rows;
  // Every row sees at least its own key. A row's spans come in order of position.
  std::vector<Span> spans;
  std::vector<int32_t> pages;     // The page list that spans point into.
  std::vector<int32_t> readouts;  // The rows whose logits are needed, ascending. May be empty.
  std::vector<Draw> draws;
  std::vector<Lookup> lookups;
};

struct StepResult {
  std::vector<Drawn> draws;    // One for each of Batch::draws.
  std::vector<float> lookups;  // One for each of Batch::lookups.
};

// What a back end has sized its buffers for.
struct StepLimits {
  int rows = 256;
  int readouts = 128;
  int draws = 1024;
  int lookups = 4096;
};

// Checks everything that kernels take on trust, given a cache of `page_count` pages and a
// vocabulary of `token_count` ids. Tests run it on every batch that the scheduler makes.
absl::Status CheckBatch(const Batch& batch, const StepLimits& limits, int page_count,
                        int token_count);

}  // namespace repartee
