// The sampling rule, shared by every back end.
#pragma once

#include <cmath>

#include "kernels/common/step.h"

namespace repartee {

// Returns the index that `draw` picks among the `count` largest logits, which are given in
// descending order with ties in order of token id.
REPARTEE_HOST_DEVICE inline int PickAmongBest(const float* best, int count, const Draw& draw) {
  // Also covers subnormal temperatures, whose reciprocal is infinite.
  if (draw.temperature < 1e-20F) return 0;
  if (count > draw.top_k) count = draw.top_k;
  const float sharpness = 1.0F / draw.temperature;
  const auto weight = [&](int i) { return expf((best[i] - best[0]) * sharpness); };

  float total = 0;
  for (int i = 0; i < count; ++i) total += weight(i);
  if (draw.top_p < 1) {
    const float wanted = draw.top_p * total;
    int kept = 0;
    for (total = 0; kept < count && (kept == 0 || total < wanted); ++kept) total += weight(kept);
    count = kept;
  }

  const float target = draw.uniform * total;
  float reached = 0;
  for (int i = 0; i < count; ++i) {
    reached += weight(i);
    if (reached > target) return i;
  }
  return 0;
}

}  // namespace repartee
