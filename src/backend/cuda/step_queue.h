// Carries steps to the GPU and their results back, without waiting in between.
#pragma once

#include <array>

#include "src/backend/cuda/attention_plan.h"
#include "src/backend/cuda/handles.h"

namespace repartee::cuda {

// The host side has room for each step in flight. The device side needs room for only one, since
// the stream runs them in order. One thread at a time.
class StepQueue {
 public:
  static constexpr int kDepth = 2;

  absl::Status Init(const StepLimits& limits, cudaStream_t stream);

  // Queues one copy of the whole description. Returns whether step() has moved to make room.
  absl::StatusOr<bool> Begin(const Batch& batch, const AttentionPlan& plan);
  // Queues the copy of the results, after the step's kernels.
  absl::Status End();
  absl::StatusOr<StepResult> Collect();

  // Device memory. `drawn` keeps the previous step's draws until this step's read-out.
  const Step* step() const { return description_.as<Step>(); }
  Drawn* drawn() const { return drawn_.as<Drawn>(); }
  float* lookups() const { return lookups_.as<float>(); }  // The ratings follow them.

 private:
  struct InFlight {
    PinnedMemory description;
    PinnedMemory drawn;
    PinnedMemory lookups;
    size_t draw_count = 0;
    size_t lookup_count = 0;
    size_t rating_count = 0;
    Event done;
  };

  cudaStream_t stream_ = nullptr;
  DeviceMemory description_;
  DeviceMemory drawn_;
  DeviceMemory lookups_;
  std::array<InFlight, kDepth> in_flight_;
  int64_t submitted_ = 0;
  int64_t collected_ = 0;
};

}  // namespace repartee::cuda
