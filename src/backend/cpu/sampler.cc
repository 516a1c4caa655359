#include "src/backend/cpu/sampler.h"

#include <algorithm>
#include <cmath>

#include "kernels/common/draw.h"
#include "kernels/cpu/top_k.h"

namespace repartee::cpu {

void Sampler::Sample(const Batch& batch, const CpuActivations& logits, int token_count,
                     StepResult& result) {
  log_totals_.resize(batch.readouts.size());
  cores_.pool.ParallelFor(std::ssize(batch.readouts), [&](int64_t readout, int) {
    const float* row = logits.row(readout);
    const float log_total = cores_.kernels.log_sum_exp(row, token_count);
    log_totals_[readout] = log_total;

    int top_k = 0;
    for (const Draw& draw : batch.draws) {
      if (draw.readout == readout) top_k = std::max(top_k, draw.top_k);
    }
    if (top_k == 0) return;
    const TopK best = std::isnan(log_total) ? TopK{.count = 1}
                                            : FindTopK(cores_.kernels, row, token_count, top_k);
    for (size_t i = 0; i < batch.draws.size(); ++i) {
      if (batch.draws[i].readout != readout) continue;
      const int pick = PickAmongBest(best.logits, best.count, batch.draws[i]);
      result.draws[i] = {best.tokens[pick], best.logits[pick] - log_total};
    }
  });
  for (size_t i = 0; i < batch.lookups.size(); ++i) {
    const Lookup& lookup = batch.lookups[i];
    result.lookups[i] = logits.row(lookup.readout)[lookup.token] - log_totals_[lookup.readout];
  }
}

}  // namespace repartee::cpu
