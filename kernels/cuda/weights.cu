#include "kernels/cuda/common.cuh"
#include "kernels/cuda/int8_layout.h"
#include "kernels/cuda/weights.h"

namespace repartee::cuda {
namespace {

constexpr int kThreads = 256;

// One block an output.
__global__ void StoreWeightsKernel(const float* values, int first, Weights weights) {
  WaitForEarlierKernels();
  const int output = first + blockIdx.x;
  const int inputs = weights.inputs;
  values += static_cast<int64_t>(blockIdx.x) * inputs;
  if (weights.scales == nullptr) {
    Bf16* row = static_cast<Bf16*>(weights.data) + static_cast<int64_t>(output) * inputs;
    for (int i = threadIdx.x; i < inputs; i += kThreads) row[i] = ToBf16(values[i]);
    return;
  }
  float largest = 0;
  for (int i = threadIdx.x; i < inputs; i += kThreads) largest = fmaxf(largest, fabsf(values[i]));
  largest = ReduceBlock(largest, Max(), reinterpret_cast<float*>(SharedMemory()));
  if (threadIdx.x == 0) weights.scales[output] = largest / 127;
  for (int i = threadIdx.x; i < inputs; i += kThreads) {
    const float level = largest > 0 ? rintf(values[i] / largest * 127) : 0;
    static_cast<int8_t*>(weights.data)[Int8Offset(output, i, inputs)] = static_cast<int8_t>(level);
  }
}

// One block a tile, and one thread for 16 inputs of an output, which lie in four words.
__global__ void ExpandInt8Kernel(Weights weights, Bf16* out) {
  WaitForEarlierKernels();
  const int output = blockIdx.y * kTileOutputs + threadIdx.x / 4;
  const int input = blockIdx.x * kTileInputs + threadIdx.x % 4 * 16;
  if (output >= weights.outputs) return;
  const float scale = weights.scales[output];
  float halves[2][8];
  for (int pair = 0; pair < 4; ++pair) {
    const auto word = LoadVec<4>(static_cast<const int8_t*>(weights.data) +
                                 Int8Offset(output, input + 2 * pair, weights.inputs));
    for (int byte = 0; byte < 4; ++byte) {
      halves[byte % 2][2 * pair + byte / 2] = scale * word.at[byte];
    }
  }
  Bf16* row = out + static_cast<int64_t>(output) * weights.inputs;
  if (input < weights.inputs) Store(halves[0], row + input);
  if (input + 8 < weights.inputs) Store(halves[1], row + input + 8);
}

__device__ float WeightAt(const Weights& weights, int output, int input) {
  if (weights.scales == nullptr) {
    return Get({weights.data, weights.inputs, /*wide=*/false}, output, input);
  }
  return weights.scales[output] *
         static_cast<const int8_t*>(weights.data)[Int8Offset(output, input, weights.inputs)];
}

__global__ void EmbedKernel(const Step* step, const Drawn* drawn, Weights table, int first_token,
                            float scale, float* out) {
  WaitForEarlierKernels();
  const int column = blockIdx.x * kThreads + threadIdx.x;
  const int row = blockIdx.y;
  if (column >= table.inputs) return;
  float value = 0;
  if (row < step->row_count) {
    const int token = step->rows[row].token;
    const int index = (token < 0 ? drawn[PendingToken(token)].token : token) - first_token;
    if (index >= 0 && index < table.outputs) value = scale * WeightAt(table, index, column);
  }
  out[static_cast<int64_t>(row) * table.inputs + column] = value;
}

}  // namespace

void StoreWeights(const Stream& stream, const float* values, int first, int count,
                  const Weights& weights) {
  Launch(StoreWeightsKernel, {dim3(count), kThreads, kReduceBlockBytes}, stream, values, first,
         weights);
}

void ExpandInt8(const Stream& stream, const Weights& weights, Bf16* out) {
  const dim3 tiles(CeilDiv(weights.inputs, kTileInputs), CeilDiv(weights.outputs, kTileOutputs));
  Launch(ExpandInt8Kernel, {tiles, kTileOutputs * 4}, stream, weights, out);
}

void Embed(const Stream& stream, const Step* step, int rows, const Drawn* drawn,
           const Weights& table, int first_token, float scale, float* out) {
  Launch(EmbedKernel, {dim3(CeilDiv(table.inputs, kThreads), rows), kThreads}, stream, step, drawn,
         table, first_token, scale, out);
}

}  // namespace repartee::cuda
