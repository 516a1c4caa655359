// Kernels that write or read stored weights outside a product.
#pragma once

#include "kernels/cuda/types.h"

namespace repartee::cuda {

// Rounds or quantises `values`, [count, inputs], into outputs `first` onwards of `weights`.
void StoreWeights(const Stream& stream, const float* values, int first, int count,
                  const Weights& weights);

// Expands int8 weights to row-major bf16, for products too tall for the int8 kernel.
void ExpandInt8(const Stream& stream, const Weights& weights, Bf16* out);

// out = scale * the table's row for each of the step's tokens, or zeros for a token outside the
// table, which starts at `first_token`. Pending tokens are looked up in `drawn`.
void Embed(const Stream& stream, const Step* step, int rows, const Drawn* drawn,
           const Weights& table, int first_token, float scale, float* out);

}  // namespace repartee::cuda
