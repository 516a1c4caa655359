// An adapter's work on the step's attribute rows, which are its last. `rows` is their number, and
// may include padding. Tables have a row for each attribute.
#pragma once

#include "kernels/cuda/types.h"

namespace repartee::cuda {

struct LowRankWeights {
  const float* a;             // [rank, inputs]
  const float* b_transposed;  // [rank, outputs]
  int rank;
  int inputs;  // A multiple of 8.
  int outputs;
};

struct RatingHead {
  const float* table;
  const float* biases;
  int width;
  float epsilon;
};

// out = the table's row.
void EmbedAttributes(const Stream& stream, const Step* step, int rows, int width,
                     const float* table, float* out);

// The leading columns of out += b * (a * in).
void AddLowRank(const Stream& stream, const Step* step, int rows, const Bf16* in,
                const LowRankWeights& weights, const Output& out);

// Writes head * x / rms(x) + bias, for x = residual + update, after the step's lookups.
void RateAttributes(const Stream& stream, const Step* step, int rows, const float* update,
                    const float* residual, const RatingHead& head, float* lookups);

}  // namespace repartee::cuda
