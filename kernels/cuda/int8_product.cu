#include <algorithm>

#include "kernels/cuda/common.cuh"
#include "kernels/cuda/int8_layout.h"
#include "kernels/cuda/int8_product.h"

namespace repartee::cuda {
namespace {

constexpr int kThreads = 128;  // Four warps, of 32 outputs each.
constexpr int kStages = 4;
constexpr int kMostResident = 4;  // Blocks on a multiprocessor.
constexpr int kRowChunks = kTileInputs / 8;

template <int kRows>
constexpr int kStageBytes = kTileBytes + kRows* kTileInputs * sizeof(Bf16);

// Widens bytes 0 and 2. As bf16, 0x4300 | low bits is 128 + low bits, and 0x4300 | sign bit is 128
// or 256, so their difference is the byte's value in two's complement.
__device__ __forceinline__ uint32_t WidenEvenBytes(uint32_t word) {
  return SubtractBf16Pairs((word & 0x007F007FU) | 0x43004300U, (word & 0x00800080U) | 0x43004300U);
}

template <int kRows>
__device__ __forceinline__ void StartLoad(int rows, const Bf16* in, const Weights& weights,
                                          int tile, unsigned char* stage) {
  const auto* packed = static_cast<const unsigned char*>(weights.data) +
                       Int8Offset(blockIdx.x * kTileOutputs, tile * kTileInputs, weights.inputs);
#pragma unroll
  for (int i = 0; i < kTileBytes / 16 / kThreads; ++i) {
    const int offset = (i * kThreads + threadIdx.x) * 16;
    CopyAsync(stage + offset, packed + offset, true);
  }
  const int chunk = threadIdx.x % kRowChunks;
  const int input = tile * kTileInputs + chunk * 8;
#pragma unroll
  for (int i = 0; i < kRows * kRowChunks / kThreads; ++i) {
    const int row = (i * kThreads + threadIdx.x) / kRowChunks;
    const bool valid = row < rows && input < weights.inputs;
    CopyAsync(stage + kTileBytes + SwizzledOffset<kRowChunks>(row, chunk),
              valid ? in + row * weights.inputs + input : in, valid);
  }
}

template <int kRows>
__device__ __forceinline__ void MultiplyTile(const unsigned char* stage,
                                             float (&sums)[kRows / 16][4][4]) {
  const int warp = threadIdx.x / kWarpSize;
  const int lane = threadIdx.x % kWarpSize;
#pragma unroll
  for (int slice = 0; slice < 4; ++slice) {
    const auto words = LoadVec<4>(reinterpret_cast<const uint32_t*>(stage) +
                                  ((warp * 4 + slice) * kWarpSize + lane) * 4);
    uint32_t widened[4][2];
#pragma unroll
    for (int n = 0; n < 4; ++n) {
      widened[n][0] = WidenEvenBytes(words.at[n]);
      widened[n][1] = WidenEvenBytes(words.at[n] >> 8);
    }
#pragma unroll
    for (int m = 0; m < kRows / 16; ++m) {
      uint32_t rows[4];
      LoadMatrices(rows, stage + kTileBytes +
                             SwizzledOffset<kRowChunks>(m * 16 + lane % 16, slice * 2 + lane / 16));
#pragma unroll
      for (int n = 0; n < 4; ++n) MultiplyAdd(sums[m][n], rows, widened[n][0], widened[n][1]);
    }
  }
}

// Block (x, y) multiplies tile column x by share y of the inputs, into rows y * rows on of `out`.
template <int kRows>
__global__ void __launch_bounds__(kThreads)
    Int8ProductKernel(int rows, const Bf16* in, Weights weights, Output out) {
  WaitForEarlierKernels();
  const int all_tiles = CeilDiv(weights.inputs, kTileInputs);
  const int first = all_tiles * blockIdx.y / gridDim.y;
  const int tiles = all_tiles * (blockIdx.y + 1) / gridDim.y - first;
  const auto stage = [](int tile) { return SharedMemory() + tile % kStages * kStageBytes<kRows>; };
  const auto start_load = [&](int tile) {
    if (tile < tiles) StartLoad<kRows>(rows, in, weights, first + tile, stage(tile));
    CommitCopies();
  };

  float sums[kRows / 16][4][4] = {};
  for (int tile = 0; tile < kStages - 1; ++tile) start_load(tile);
  for (int tile = 0; tile < tiles; ++tile) {
    WaitForCopies<kStages - 2>();
    __syncthreads();  // This tile has arrived, and the last one's stage is free.
    start_load(tile + kStages - 1);
    MultiplyTile<kRows>(stage(tile), sums);
  }

  const int lane = threadIdx.x % kWarpSize;
  const int first_column = blockIdx.x * kTileOutputs + threadIdx.x / kWarpSize * 32 + lane % 4 * 2;
#pragma unroll
  for (int n = 0; n < 8; ++n) {
    const int column = first_column + n / 2 * 8 + n % 2;
    if (column >= weights.outputs) continue;
    const float scale = weights.scales[column];
#pragma unroll
    for (int m = 0; m < kRows / 8; ++m) {
      const int row = m * 8 + lane / 4;
      const float sum = sums[m / 2][n / 2][m % 2 * 2 + n % 2];
      if (row < rows) Put(out, blockIdx.y * rows + row, column, scale * sum);
    }
  }
}

__global__ void SumSharesKernel(int shares, int outputs, const float* parts, Output out) {
  WaitForEarlierKernels();
  const int column = blockIdx.x * kThreads + threadIdx.x;
  if (column >= outputs) return;
  float sum = 0;
#pragma unroll 4
  for (int share = 0; share < shares; ++share) {
    sum += parts[(share * gridDim.y + blockIdx.y) * outputs + column];
  }
  Put(out, blockIdx.y, column, sum);
}

template <int kRows>
void LaunchProduct(const Stream& stream, int rows, const Bf16* in, const Weights& weights,
                   float* scratch, const Output& out) {
  constexpr int kSharedBytes = kStages * kStageBytes<kRows>;
  // A matrix with few outputs is split by input until its blocks fill the GPU once.
  const int columns = CeilDiv(weights.outputs, kTileOutputs);
  const int shares = std::min(ResidentBlocks(stream, kSharedBytes, kMostResident) / columns,
                              weights.inputs / (kStages * kTileInputs));
  const bool split = shares > 1;
  Launch(Int8ProductKernel<kRows>, {dim3(columns, split ? shares : 1), kThreads, kSharedBytes},
         stream, rows, in, weights, split ? Output{scratch, weights.outputs, true} : out);
  if (!split) return;
  Launch(SumSharesKernel, {dim3(CeilDiv(weights.outputs, kThreads), rows), kThreads}, stream,
         shares, weights.outputs, scratch, out);
}

}  // namespace

int64_t Int8ProductScratchBytes(const Stream& stream) {
  return sizeof(float) * stream.multiprocessors * kMostResident * kTileOutputs * kMaxInt8Rows;
}

void Int8Product(const Stream& stream, int rows, const Bf16* in, const Weights& weights,
                 float* scratch, const Output& out) {
  const auto launch = rows <= 16   ? LaunchProduct<16>
                      : rows <= 32 ? LaunchProduct<32>
                      : rows <= 64 ? LaunchProduct<64>
                                   : LaunchProduct<kMaxInt8Rows>;
  launch(stream, rows, in, weights, scratch, out);
}

}  // namespace repartee::cuda
