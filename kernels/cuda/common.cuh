// Launching, vector loads and reductions, for every kernel.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/cuda/ptx.cuh"
#include "kernels/cuda/types.h"

namespace repartee::cuda {

inline constexpr int kWarpSize = 32;
inline constexpr unsigned kAllLanes = 0xFFFFFFFFU;
inline constexpr float kLog2E = 1.44269504F;

struct Grid {
  dim3 blocks;
  int threads;
  int shared_bytes = 0;
};

template <typename... Parameters, typename... Arguments>
void Launch(void (*kernel)(Parameters...), const Grid& grid, const Stream& stream,
            const Arguments&... arguments) {
  constexpr int kDefaultSharedLimit = 48 * 1024;
  if (grid.shared_bytes > kDefaultSharedLimit) {
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, grid.shared_bytes);
  }
  cudaLaunchAttribute overlap = {};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config = {};
  config.gridDim = grid.blocks;
  config.blockDim = dim3(grid.threads);
  config.dynamicSmemBytes = grid.shared_bytes;
  config.stream = stream.handle;
  config.attrs = &overlap;
  config.numAttrs = stream.overlaps_launches ? 1 : 0;
  cudaLaunchKernelEx(&config, kernel, arguments...);
}

// How many blocks the whole GPU runs at once, where shared memory or `most` is the limit.
inline int ResidentBlocks(const Stream& stream, int shared_bytes, int most) {
  constexpr int kReservedPerBlock = 1024;
  const int fit = stream.shared_bytes_per_multiprocessor / (shared_bytes + kReservedPerBlock);
  return stream.multiprocessors * (fit < 1 ? 1 : fit < most ? fit : most);
}

// Values that move in one load or store.
template <typename T, int kCount>
struct alignas(sizeof(T) * kCount) Vec {
  T at[kCount];
};

template <int kCount, typename T>
__device__ __forceinline__ Vec<T, kCount> LoadVec(const T* from) {
  return *reinterpret_cast<const Vec<T, kCount>*>(from);
}

template <int kCount>
__device__ __forceinline__ void Load(const float* from, float (&values)[kCount]) {
  const auto loaded = LoadVec<kCount>(from);
#pragma unroll
  for (int i = 0; i < kCount; ++i) values[i] = loaded.at[i];
}

template <int kCount>
__device__ __forceinline__ void Load(const Bf16* from, float (&values)[kCount]) {
  const auto pairs = LoadVec<kCount / 2>(reinterpret_cast<const uint32_t*>(from));
#pragma unroll
  for (int i = 0; i < kCount / 2; ++i) {
    values[2 * i] = __uint_as_float(pairs.at[i] << 16);
    values[2 * i + 1] = __uint_as_float(pairs.at[i] & 0xFFFF0000U);
  }
}

template <int kCount>
__device__ __forceinline__ void Store(const float (&values)[kCount], float* to) {
  Vec<float, kCount> stored;
#pragma unroll
  for (int i = 0; i < kCount; ++i) stored.at[i] = values[i];
  *reinterpret_cast<Vec<float, kCount>*>(to) = stored;
}

template <int kCount>
__device__ __forceinline__ void Store(const float (&values)[kCount], Bf16* to) {
  Vec<uint32_t, kCount / 2> pairs;
#pragma unroll
  for (int i = 0; i < kCount / 2; ++i) pairs.at[i] = PackBf16(values[2 * i], values[2 * i + 1]);
  *reinterpret_cast<Vec<uint32_t, kCount / 2>*>(to) = pairs;
}

__device__ __forceinline__ float ToFloat(Bf16 value) {
  return __uint_as_float(static_cast<uint32_t>(value) << 16);
}

__device__ __forceinline__ Bf16 ToBf16(float value) {
  return static_cast<Bf16>(PackBf16(value, 0) & 0xFFFFU);
}

__device__ __forceinline__ float Get(const Output& from, int row, int column) {
  const int64_t index = row * from.stride + column;
  return from.wide ? static_cast<const float*>(from.data)[index]
                   : ToFloat(static_cast<const Bf16*>(from.data)[index]);
}

__device__ __forceinline__ void Put(const Output& to, int row, int column, float value) {
  const int64_t index = row * to.stride + column;
  if (to.wide) {
    static_cast<float*>(to.data)[index] = value;
  } else {
    static_cast<Bf16*>(to.data)[index] = ToBf16(value);
  }
}

// Where 16-byte chunk `chunk` of row `row` lies in a shared tile of `kChunks` chunks a row. The XOR
// spreads the eight rows that one ldmatrix reads over all the banks.
template <int kChunks>
__device__ __forceinline__ int SwizzledOffset(int row, int chunk) {
  return (row * kChunks + (chunk ^ (row & 7))) * 16;
}

struct Sum {
  __device__ float operator()(float a, float b) const { return a + b; }
};
struct Max {
  template <typename T>
  __device__ T operator()(T a, T b) const {
    return a > b ? a : b;
  }
};

// Combines each run of `kLanes` neighbouring lanes. The whole warp calls it, and all get results.
template <int kLanes, typename T, typename Combine>
__device__ __forceinline__ T ReduceLanes(T value, Combine combine) {
#pragma unroll
  for (int distance = kLanes / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}

inline constexpr int kReduceBlockBytes = kWarpSize * sizeof(float);

// Combines values, which for Max are not negative, over a block of whole warps. `scratch` has
// kReduceBlockBytes, and needs a barrier before its next use.
template <typename Combine>
__device__ __forceinline__ float ReduceBlock(float value, Combine combine, float* scratch) {
  const unsigned lane = threadIdx.x % kWarpSize;
  value = ReduceLanes<kWarpSize>(value, combine);
  if (lane == 0) scratch[threadIdx.x / kWarpSize] = value;
  __syncthreads();
  return ReduceLanes<kWarpSize>(lane < blockDim.x / kWarpSize ? scratch[lane] : 0.0F, combine);
}

}  // namespace repartee::cuda
