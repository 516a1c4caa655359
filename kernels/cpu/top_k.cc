#include "kernels/cpu/top_k.h"

#include <algorithm>
#include <limits>

namespace repartee::cpu {

TopK FindTopK(const Kernels& kernels, const float* logits, int count, int k) {
  // Few logits beat the k-th best so far, so nearly all of the time goes to a vector scan.
  TopK best;
  float threshold = -std::numeric_limits<float>::infinity();
  for (int token = 0; (token = kernels.find_above(logits, token, count, threshold)) < count;
       ++token) {
    best.count = std::min(best.count + 1, k);
    int place = best.count - 1;
    for (; place > 0 && best.logits[place - 1] < logits[token]; --place) {
      best.logits[place] = best.logits[place - 1];
      best.tokens[place] = best.tokens[place - 1];
    }
    best.logits[place] = logits[token];
    best.tokens[place] = token;
    if (best.count == k) threshold = best.logits[k - 1];
  }
  return best;
}

}  // namespace repartee::cpu
