// The plain records that describe a model step. Kernels on every device read them as they are,
// and they hold no pointers, so they can be copied to a GPU or another rank.
#pragma once

#include <cstdint>

#include "kernels/common/arithmetic.h"

namespace repartee {

// Keys in one page of the cache. Slot s is place s % kPageSize of page s / kPageSize.
inline constexpr int kPageSize = 16;
inline constexpr int kMaxTopK = 256;
// Context, candidate, the probes' common stem, and the probe itself.
inline constexpr int kMaxSpansPerRow = 4;

// One token passing through the model.
struct Row {
  int32_t token;  // An id, or PendingToken(i).
  int32_t position;
  int32_t slot;  // Where its key and value are stored.
};

// Stands for the token that draw `index` of the previous step produced, which lets a step be
// planned before the one ahead of it has finished. It is its own inverse.
REPARTEE_HOST_DEVICE constexpr int32_t PendingToken(int32_t index) { return -1 - index; }

// A run of keys and the rows that read it. A row sees a key when a span lists both and the key's
// position is not later than the row's. Spans of one row never share a key.
struct Span {
  int32_t first_row;
  int32_t row_count;
  int32_t first_position;  // Of key 0; key i has position first_position + i.
  int32_t key_count;
  // Key i is entry first_entry + i of the step's page list, counted in slots: see KeySlot.
  int32_t first_entry;
};

REPARTEE_HOST_DEVICE constexpr int32_t KeySlot(const int32_t* pages, int32_t entry) {
  return pages[entry / kPageSize] * kPageSize + entry % kPageSize;
}

// Samples one token from a read-out row.
struct Draw {
  int32_t readout;
  int32_t top_k;      // 1 to kMaxTopK.
  float top_p;        // Above 0, at most 1.
  float temperature;  // 0 is greedy.
  float uniform;      // The random number, in [0, 1).
};

struct Drawn {
  int32_t token;          // Always a valid id.
  float log_probability;  // Under the plain softmax; NaN when the row's logits are not finite.
};

// Asks for one token's log-probability under the plain softmax of a read-out row.
struct Lookup {
  int32_t readout;
  int32_t token;
};

enum class GateActivation { kGeluTanh, kSilu };

}  // namespace repartee
