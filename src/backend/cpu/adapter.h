// An adapter's arithmetic. What it computes for a row depends on that row alone, to the last bit.
#pragma once

#include <memory>

#include "src/backend/cpu/resources.h"

namespace repartee::cpu {

struct CpuLowRank : LowRank {
  std::unique_ptr<CpuMatrix> a;
  std::unique_ptr<CpuMatrix> b;
};

absl::StatusOr<std::unique_ptr<CpuLowRank>> PackLowRank(Cores& cores, const LowRankSource& source,
                                                        WeightArena& arena);

// Backend::AddLowRank, on all cores.
void AddLowRank(Cores& cores, const Batch& batch, const CpuActivations& in,
                const CpuLowRank& update, const CpuActivations& out);

// head * x / rms(x), for x = residual + update. Each has `width` values.
float NormedProduct(const float* update, const float* residual, const float* head, int width,
                    float epsilon);

}  // namespace repartee::cpu
