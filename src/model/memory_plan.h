// How a device's memory is spent on one rank of a model. It needs neither weights nor a device.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "src/backend/backend.h"
#include "src/model/adapter.h"
#include "src/model/config.h"

namespace repartee {

// Slots are numbered in 32 bits.
inline constexpr int kMaxPages = INT32_MAX / kPageSize;

struct Deployment {
  WeightFormat weights = WeightFormat::kBf16;
  int cache_element_bytes = 2;
  StepLimits limits = kGpuStepLimits;
  int ranks = 1;
  int64_t device_bytes = 0;          // Free on each rank's device.
  const Adapter* adapter = nullptr;  // Counts among the weights.
};

struct TurnShape {
  int context = 1024;
  int candidates = 16;
  int tokens = 32;       // Of each candidate.
  int probe_tokens = 4;  // Appended to each candidate to score it.
};

// The rank that holds most. Ranks differ by at most 16 rows of the vocabulary and a few biases.
struct MemoryPlan {
  int64_t device_bytes = 0;
  int64_t weight_bytes = 0;
  int64_t buffer_bytes = 0;  // Activations, workspace and a reserve, for the CUDA back end.
  int64_t page_bytes = 0;    // One page of the cache, over all layers.
  int pages = 0;             // As many as the rest of the device holds; 0 when nothing is left.

  int64_t cache_bytes() const { return pages * page_bytes; }
};

// Fails only for a rank count that does not divide the model.
absl::StatusOr<MemoryPlan> PlanMemory(const ModelConfig& config, const Deployment& deployment);

// The pages that a turn holds at its peak, when it shares no prefix with another.
int64_t PagesOfTurn(const TurnShape& turn);
// How many such turns the plan's cache holds at once.
int TurnsThatFit(const MemoryPlan& plan, const TurnShape& turn);

// RESOURCE_EXHAUSTED, giving the memory needed and the memory there is, unless the plan has room
// for a cache of `pages` pages.
absl::Status CheckFits(const MemoryPlan& plan, int64_t pages);

}  // namespace repartee
