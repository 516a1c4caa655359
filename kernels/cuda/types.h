// What the host hands to the kernels. Every pointer is to device memory.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "kernels/common/step.h"

namespace repartee::cuda {

// A bf16 value's bits.
enum class Bf16 : uint16_t {};

// Launchers queue work here and return at once. Failures show in cudaGetLastError.
struct Stream {
  cudaStream_t handle = nullptr;
  int multiprocessors = 0;
  int shared_bytes_per_multiprocessor = 0;
  bool overlaps_launches = false;  // sm_90: see WaitForEarlierKernels.
};

// Rows of float32 when `wide`, else of bf16, `stride` elements apart.
struct Output {
  void* data;
  int64_t stride;
  bool wide;
};

// Row-major bf16, or, with `scales`, int8 in the layout of int8_layout.h with one scale an output.
struct Weights {
  void* data;
  float* scales;
  int outputs;
  int inputs;  // A multiple of 8.
};

// A stretch of one span, for some of its rows.
struct AttentionTask {
  Span span;
  int32_t first_target;  // Index in Step::targets of its first row's target.
};

// A short task takes a warp for each 16 queries, and a tall one four warps for each 64.
enum TaskHeight { kShortTask, kTallTask, kTaskHeights };
inline constexpr int kShortTaskRows = 16;
inline constexpr int kTallTaskRows = 64;
// The target of a row that has only one task, which then writes the row's final result.
inline constexpr int32_t kFinalTarget = -1;

// The running step. Kernels read counts from here, not from their arguments, so that one recorded
// graph serves every step of about the same size.
struct Step {
  int32_t row_count;
  int32_t readout_count;
  int32_t draw_count;
  int32_t lookup_count;
  int32_t attribute_count;
  int32_t task_counts[kTaskHeights];
  const Row* rows;
  const int32_t* readouts;
  const Draw* draws;
  const Lookup* lookups;
  const int32_t* attributes;
  const int32_t* pages;
  const AttentionTask* tasks[kTaskHeights];
  const int32_t* targets;  // For each row of each task: the partial result that it writes.
  // [row_count + 1]: row r merges the partial results from first_partials[r] up to the next row's.
  const int32_t* first_partials;
};

}  // namespace repartee::cuda
