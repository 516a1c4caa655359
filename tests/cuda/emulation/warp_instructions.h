// The instructions in which a warp's lanes trade registers. All 32 must call them together.
#pragma once

#include <cstdint>

#include "tests/cuda/emulation/threads.h"

namespace repartee::emulation {

// shfl.sync: returns what lane `source` passed.
uint64_t Shuffle(unsigned mask, uint64_t value, int source);

// ldmatrix.m8n8.x4: lane l has read `row`, which is row l % 8 of matrix l / 8.
void DistributeMatrices(const Chunk& row, bool transposed, uint32_t (&out)[4]);

// mma.m16n8k16.row.col.f32.bf16.bf16.f32
void MultiplyFragments(float (&sum)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1);

}  // namespace repartee::emulation
