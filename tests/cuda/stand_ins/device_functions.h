// Stands in for what nvcc gives device code: qualifiers, indices, barriers, shuffles and atomics.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <utility>

#include "tests/cuda/emulation/threads.h"
#include "tests/cuda/emulation/warp_instructions.h"

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)

inline namespace emulated {

using dim3 = repartee::emulation::Dim3;

inline constexpr const dim3& threadIdx = repartee::emulation::running.thread;
inline constexpr const dim3& blockIdx = repartee::emulation::running.block;
inline constexpr const dim3& blockDim = repartee::emulation::running.threads;
inline constexpr const dim3& gridDim = repartee::emulation::running.blocks;

inline void __syncthreads(int line = __builtin_LINE()) { repartee::emulation::JoinBlock(line); }

inline void __syncwarp(unsigned mask = 0xFFFFFFFFU) { repartee::emulation::Shuffle(mask, 0, 0); }

template <typename T>
T __shfl_sync(unsigned mask, T value, int source) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(T));
  bits = repartee::emulation::Shuffle(mask, bits, source);
  std::memcpy(&value, &bits, sizeof(T));
  return value;
}

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int distance) {
  const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  return __shfl_sync(mask, value, static_cast<int>(thread) ^ distance);
}

template <typename T>
T min(T a, T b) {
  return b < a ? b : a;
}
template <typename T>
T max(T a, T b) {
  return a < b ? b : a;
}

// A thread is never interrupted between its waits, so every access is atomic.
template <typename T>
T atomicAdd(T* place, T value) {
  return std::exchange(*place, *place + value);
}
template <typename T>
T atomicMax(T* place, T value) {
  return std::exchange(*place, max(*place, value));
}

inline float __uint_as_float(uint32_t bits) { return std::bit_cast<float>(bits); }
inline uint32_t __float_as_uint(float value) { return std::bit_cast<uint32_t>(value); }
inline float rsqrtf(float x) { return 1 / std::sqrt(x); }

}  // namespace emulated
