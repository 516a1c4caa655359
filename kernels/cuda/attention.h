// Attention over spans of the paged cache.
#pragma once

#include "kernels/cuda/types.h"

namespace repartee::cuda {

// One layer. Null vectors are features that the model lacks.
struct AttentionLayer {
  int query_heads;
  int kv_heads;
  int head_size;  // 64 or 128.
  float query_scale;
  bool zero_logit;
  const float* query_norm;  // [head_size]
  const float* key_norm;    // [head_size]
  float norm_epsilon;
  const float* rotary_frequencies;  // [head_size / 2]
  const float* distance_bias;       // [query_heads, distances]
  int distances;
  // [page, kv head, key or value, kPageSize, head_size]: a head's page is one contiguous read.
  Bf16* cache;
};

REPARTEE_HOST_DEVICE inline Bf16* CachePage(const AttentionLayer& layer, int64_t page, int head) {
  return layer.cache + (page * layer.kv_heads + head) * (2 * kPageSize * layer.head_size);
}

// Results of attention over part of a row's keys.
struct Partials {
  float* values;       // [partial, query_heads, head_size], each already normalised.
  float* log2_totals;  // [partial, query_heads]: of the softmax weights.
};

// Normalises and rotates the queries of `qkv` in place, and the keys on their way to the cache.
void StoreKv(const Stream& stream, const Step* step, int rows, const AttentionLayer& layer,
             Bf16* qkv);

// For a launch that is replayed for steps with any number of tasks.
inline constexpr int kAnyTaskCount = -1;

// Runs the step's tasks of one height. Each row of a task goes to its target in `partials`, or, as
// a final result, to `out`.
void AttendTasks(const Stream& stream, const Step* step, TaskHeight height, int task_count,
                 const AttentionLayer& layer, const Bf16* qkv, const Partials& partials, Bf16* out);

// Finishes the rows that had several tasks.
void MergePartials(const Stream& stream, const Step* step, int rows, const AttentionLayer& layer,
                   const Partials& partials, Bf16* out);

}  // namespace repartee::cuda
