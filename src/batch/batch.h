// The one description of a model step. Prefill, sampling and scoring are all rows that read spans
// of cached keys, so one batch may mix them, from many turns.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "kernels/common/step.h"

namespace repartee {

// What an adapter rates. Their meaning is the dialog layer's.
inline constexpr int kAttributes = 4;

struct Batch {
  std::vector<Row> rows;
  // Every row sees at least its own key. A row's spans come in order of position.
  std::vector<Span> spans;
  std::vector<int32_t> pages;     // The page list that spans point into.
  std::vector<int32_t> readouts;  // The rows whose logits are needed, ascending. May be empty.
  std::vector<Draw> draws;
  std::vector<Lookup> lookups;
  // The adapter's attribute for each of the last rows. Such a row takes that attribute's embedding
  // in place of its token's, and gives a rating in place of logits. No other row may see its key.
  std::vector<int32_t> attributes;

  // The rows before those.
  int token_rows() const { return static_cast<int>(rows.size() - attributes.size()); }
};

struct StepResult {
  std::vector<Drawn> draws;    // One for each of Batch::draws.
  std::vector<float> lookups;  // One for each of Batch::lookups.
  std::vector<float> ratings;  // Log-odds, one for each of Batch::attributes.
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
