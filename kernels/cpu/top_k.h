#pragma once

#include <cstdint>

#include "kernels/common/step.h"
#include "kernels/cpu/kernels.h"

namespace repartee::cpu {

// A row's largest logits in descending order, with ties in order of token id.
struct TopK {
  int count = 0;
  float logits[kMaxTopK];
  int32_t tokens[kMaxTopK];
};

// Finds the best min(k, count) of `logits`, [count], which are finite. `k` is 1 to kMaxTopK.
TopK FindTopK(const Kernels& kernels, const float* logits, int count, int k);

}  // namespace repartee::cpu
