#pragma once

#include "kernels/cuda/types.h"

namespace repartee::cuda {

// Answers the step's draws and lookups from `logits`, [rows, stride], over the first `token_count`
// columns, so that logits never leave the device.
void ReadOut(const Stream& stream, const Step* step, int rows, const float* logits, int64_t stride,
             int token_count, Drawn* drawn, float* lookups);

}  // namespace repartee::cuda
