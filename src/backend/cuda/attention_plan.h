// Cuts a batch's spans into the tasks that the attention kernels run. No device is involved.
#pragma once

#include <array>
#include <vector>

#include "kernels/cuda/types.h"
#include "src/batch/batch.h"

namespace repartee::cuda {

// The fields are those of Step.
struct AttentionPlan {
  std::array<std::vector<AttentionTask>, kTaskHeights> tasks;  // Longest first.
  std::vector<int32_t> targets;
  std::vector<int32_t> first_partials;
};

// No plan for a batch of at most `rows` rows has more partial results.
constexpr int MaxPartials(int rows) { return (kMaxSpansPerRow + 1) * rows; }

// Long spans are split until about `parallel_tasks` tasks share the work evenly, as far as
// `max_partials` allows. Reuses the storage of `plan`.
void PlanAttention(const Batch& batch, int parallel_tasks, int max_partials, AttentionPlan& plan);

}  // namespace repartee::cuda
