// The product of a few bf16 rows with int8 weights, which are widened in registers, so that a
// sampling step reads half the bytes of bf16.
#pragma once

#include "kernels/cuda/types.h"

namespace repartee::cuda {

inline constexpr int kMaxInt8Rows = 128;

int64_t Int8ProductScratchBytes(const Stream& stream);

// out [rows, outputs] = in [rows, inputs] * weights^T, for at most kMaxInt8Rows rows.
void Int8Product(const Stream& stream, int rows, const Bf16* in, const Weights& weights,
                 float* scratch, const Output& out);

}  // namespace repartee::cuda
