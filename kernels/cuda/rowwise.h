// Operations on whole rows of activations. `rows` may include padding, whose contents mean nothing.
// Widths are multiples of 8 unless said otherwise.
#pragma once

#include "kernels/cuda/types.h"

namespace repartee::cuda {

// residual += update, unless that is null; out = RMS norm of residual, times weight.
void AddNorm(const Stream& stream, int rows, int width, const float* update, float* residual,
             const float* weight, float epsilon, Bf16* out);

// out [rows, width] = activation(gate) * up, from gate_up [rows, 2 * width].
void Activate(const Stream& stream, int rows, int width, const Bf16* gate_up,
              GateActivation activation, Bf16* out);

// For any width.
void AddBias(const Stream& stream, int rows, int width, const float* bias, const Output& values);

// Copies the step's read-out rows, of `row_bytes` each, to the start of `readouts`.
void GatherReadouts(const Stream& stream, const Step* step, int rows, int row_bytes,
                    const void* all, void* readouts);

}  // namespace repartee::cuda
