#include <algorithm>

#include "kernels/cuda/common.cuh"
#include "kernels/cuda/rowwise.h"

namespace repartee::cuda {
namespace {

constexpr int kThreads = 256;

// One block a row.
__global__ void AddNormKernel(int width, const float* update, float* residual, const float* weight,
                              float epsilon, Bf16* out) {
  WaitForEarlierKernels();
  const int64_t row = static_cast<int64_t>(blockIdx.x) * width;
  const int first = threadIdx.x * 4;
  const int stride = blockDim.x * 4;

  float squares = 0;
  for (int column = first; column < width; column += stride) {
    float values[4];
    Load(residual + row + column, values);
    if (update != nullptr) {
      float added[4];
      Load(update + row + column, added);
      for (int i = 0; i < 4; ++i) values[i] += added[i];
      Store(values, residual + row + column);
    }
    for (const float value : values) squares += value * value;
  }
  squares = ReduceBlock(squares, Sum(), reinterpret_cast<float*>(SharedMemory()));

  const float scale = rsqrtf(squares / width + epsilon);
  for (int column = first; column < width; column += stride) {
    float values[4];
    float weights[4];
    Load(residual + row + column, values);
    Load(weight + column, weights);
    for (int i = 0; i < 4; ++i) values[i] *= scale * weights[i];
    Store(values, out + row + column);
  }
}

// Both activations are x * sigmoid(z), since 1 + tanh(u) = 2 * sigmoid(2 * u).
__device__ float Gate(float x, GateActivation activation) {
  const float z =
      activation == GateActivation::kSilu ? x : 1.59576912F * x * (1 + 0.044715F * x * x);
  return x * FastReciprocal(1 + FastExp2(-kLog2E * z));
}

__global__ void ActivateKernel(int width, const Bf16* gate_up, GateActivation activation,
                               Bf16* out) {
  WaitForEarlierKernels();
  const int column = (blockIdx.x * kThreads + threadIdx.x) * 8;
  if (column >= width) return;
  const int64_t row = static_cast<int64_t>(blockIdx.y) * width;
  float gate[8];
  float up[8];
  Load(gate_up + 2 * row + column, gate);
  Load(gate_up + 2 * row + width + column, up);
  for (int i = 0; i < 8; ++i) up[i] *= Gate(gate[i], activation);
  Store(up, out + row + column);
}

__global__ void AddBiasKernel(int width, const float* bias, Output values) {
  WaitForEarlierKernels();
  const int column = blockIdx.x * kThreads + threadIdx.x;
  if (column >= width) return;
  Put(values, blockIdx.y, column, Get(values, blockIdx.y, column) + bias[column]);
}

using Chunk = Vec<uint32_t, 4>;

__global__ void GatherKernel(const Step* step, int chunks, const Chunk* all, Chunk* readouts) {
  WaitForEarlierKernels();
  const int chunk = blockIdx.x * kThreads + threadIdx.x;
  const int64_t readout = blockIdx.y;
  if (readout >= step->readout_count || chunk >= chunks) return;
  const int64_t row = step->readouts[readout];
  readouts[readout * chunks + chunk] = all[row * chunks + chunk];
}

Grid ThreadForEach(int per_row, int rows) {
  return {dim3(CeilDiv(per_row, kThreads), rows), kThreads};
}

}  // namespace

void AddNorm(const Stream& stream, int rows, int width, const float* update, float* residual,
             const float* weight, float epsilon, Bf16* out) {
  // A few rows cannot fill the GPU, so each gets as many threads as it can use.
  const int most_threads = rows <= stream.multiprocessors ? 1024 : 512;
  const int threads = std::min(RoundUp(width / 4, kWarpSize), most_threads);
  Launch(AddNormKernel, {dim3(rows), threads, kReduceBlockBytes}, stream, width, update, residual,
         weight, epsilon, out);
}

void Activate(const Stream& stream, int rows, int width, const Bf16* gate_up,
              GateActivation activation, Bf16* out) {
  Launch(ActivateKernel, ThreadForEach(width / 8, rows), stream, width, gate_up, activation, out);
}

void AddBias(const Stream& stream, int rows, int width, const float* bias, const Output& values) {
  Launch(AddBiasKernel, ThreadForEach(width, rows), stream, width, bias, values);
}

void GatherReadouts(const Stream& stream, const Step* step, int rows, int row_bytes,
                    const void* all, void* readouts) {
  const int chunks = row_bytes / static_cast<int>(sizeof(Chunk));
  Launch(GatherKernel, ThreadForEach(chunks, rows), stream, step, chunks,
         static_cast<const Chunk*>(all), static_cast<Chunk*>(readouts));
}

}  // namespace repartee::cuda
