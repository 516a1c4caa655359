// One block a row. There are few rows and the matrices are thin, so they are read from the
// second-level cache, and one launch for both products costs less than tiling them would save.
#include "kernels/cuda/adapter.h"
#include "kernels/cuda/common.cuh"

namespace repartee::cuda {
namespace {

constexpr int kThreads = 512;
constexpr int kWarps = kThreads / kWarpSize;

// The step's row that this block works on, or -1 for padding.
__device__ __forceinline__ int64_t AttributeRow(const Step& step) {
  const int index = blockIdx.x;
  return index < step.attribute_count ? step.row_count - step.attribute_count + index : -1;
}

__global__ void EmbedAttributesKernel(const Step* step, int width, const float* table, float* out) {
  WaitForEarlierKernels();
  const int64_t row = AttributeRow(*step);
  if (row < 0) return;
  table += step->attributes[blockIdx.x] * width;
  for (int i = threadIdx.x; i < width; i += kThreads) out[row * width + i] = table[i];
}

__global__ void __launch_bounds__(kThreads)
    AddLowRankKernel(const Step* step, const Bf16* in, LowRankWeights weights, Output out) {
  WaitForEarlierKernels();
  const int64_t row = AttributeRow(*step);
  if (row < 0) return;
  in += row * weights.inputs;
  auto* reduced = reinterpret_cast<float*>(SharedMemory());
  const int lane = threadIdx.x % kWarpSize;

  for (int r = threadIdx.x / kWarpSize; r < weights.rank; r += kWarps) {
    const float* a = weights.a + static_cast<int64_t>(r) * weights.inputs;
    float sum = 0;
#pragma unroll 4
    for (int input = lane * 4; input < weights.inputs; input += kWarpSize * 4) {
      float values[4];
      float factors[4];
      Load(in + input, values);
      Load(a + input, factors);
      for (int i = 0; i < 4; ++i) sum += values[i] * factors[i];
    }
    sum = ReduceLanes<kWarpSize>(sum, Sum());
    if (lane == 0) reduced[r] = sum;
  }
  __syncthreads();

  for (int output = threadIdx.x; output < weights.outputs; output += kThreads) {
    float sum = Get(out, row, output);
#pragma unroll 16
    for (int r = 0; r < weights.rank; ++r) {
      sum += reduced[r] * weights.b_transposed[r * weights.outputs + output];
    }
    Put(out, row, output, sum);
  }
}

__global__ void RateAttributesKernel(const Step* step, const float* update, const float* residual,
                                     RatingHead head, float* lookups) {
  WaitForEarlierKernels();
  const int64_t row = AttributeRow(*step);
  if (row < 0) return;
  const int attribute = step->attributes[blockIdx.x];
  float product = 0;
  float squares = 0;
  for (int i = threadIdx.x; i < head.width; i += kThreads) {
    const float x = residual[row * head.width + i] + update[row * head.width + i];
    product += x * head.table[attribute * head.width + i];
    squares += x * x;
  }
  product = ReduceBlock(product, Sum(), reinterpret_cast<float*>(SharedMemory()));
  squares = ReduceBlock(squares, Sum(), reinterpret_cast<float*>(SharedMemory()) + kWarpSize);
  if (threadIdx.x != 0) return;
  lookups[step->lookup_count + blockIdx.x] =
      product * rsqrtf(squares / head.width + head.epsilon) + head.biases[attribute];
}

}  // namespace

void EmbedAttributes(const Stream& stream, const Step* step, int rows, int width,
                     const float* table, float* out) {
  Launch(EmbedAttributesKernel, {dim3(rows), kThreads}, stream, step, width, table, out);
}

void AddLowRank(const Stream& stream, const Step* step, int rows, const Bf16* in,
                const LowRankWeights& weights, const Output& out) {
  const int shared_bytes = weights.rank * static_cast<int>(sizeof(float));
  Launch(AddLowRankKernel, {dim3(rows), kThreads, shared_bytes}, stream, step, in, weights, out);
}

void RateAttributes(const Stream& stream, const Step* step, int rows, const float* update,
                    const float* residual, const RatingHead& head, float* lookups) {
  Launch(RateAttributesKernel, {dim3(rows), kThreads, 2 * kReduceBlockBytes}, stream, step, update,
         residual, head, lookups);
}

}  // namespace repartee::cuda
