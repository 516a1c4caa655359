// One block runs every primitive that the emulation provides, so that it can be held to a GPU.
#pragma once

#include <cstdint>

namespace repartee::primitives {

inline constexpr int kThreads = 128;

// What one thread starts from.
struct alignas(16) Inputs {
  uint32_t chunk[4];  // Any bits.
  uint32_t a[4];      // Pairs of bf16 values.
  uint32_t b[2];
  float sum[4];
  float to_round[2];
  float exponent;
  float divisor;
  float angle;
  uint32_t row;   // Below kThreads: the row that this lane gives to ldmatrix.
  uint32_t lane;  // Below 32: the one that it reads in a shuffle.
};

struct Outputs {
  uint32_t copied[4];
  uint32_t matrices[4];
  uint32_t transposed[4];
  float sum[4];
  uint32_t packed;
  uint32_t difference;
  uint32_t shuffled;
  uint64_t butterflies[5];
  int32_t atomics[2];
  float power;
  float reciprocal;
  float inverse_root;
  float sine;
  float cosine;
};

// Both arrays have kThreads entries, in host memory. These return null, or what went wrong.
const char* RunOnGpu(const Inputs* inputs, Outputs* outputs);
const char* RunEmulated(const Inputs* inputs, Outputs* outputs);

}  // namespace repartee::primitives
