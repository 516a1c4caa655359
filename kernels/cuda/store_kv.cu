#include "kernels/cuda/attention.h"
#include "kernels/cuda/common.cuh"

namespace repartee::cuda {
namespace {

constexpr int kThreads = 128;

__device__ __forceinline__ void Rotate(float angle, float& low, float& high) {
  // Takes whole turns off in two parts, since 2 pi is not exact in float32.
  const float turns = rintf(angle * 0.159154943F);
  float sine;
  float cosine;
  FastSinCos(fmaf(turns, 1.74845553e-7F, fmaf(turns, -6.28318548F, angle)), sine, cosine);
  const float rotated_low = low * cosine - high * sine;
  high = high * cosine + low * sine;
  low = rotated_low;
}

// A thread holds eight channels from each half of one head, which are the pairs that rotate.
template <int kHeadSize>
__global__ void StoreKvKernel(const Step* step, AttentionLayer layer, int first_head, Bf16* qkv) {
  constexpr int kHalf = kHeadSize / 2;
  constexpr int kHeadThreads = kHalf / 8;
  WaitForEarlierKernels();
  if (static_cast<int>(blockIdx.y) >= step->row_count) return;
  const Row row = step->rows[blockIdx.y];
  const int heads = layer.query_heads + 2 * layer.kv_heads;
  const int head = first_head + (blockIdx.x * kThreads + threadIdx.x) / kHeadThreads;
  const int channel = threadIdx.x % kHeadThreads * 8;
  const bool is_query = head < layer.query_heads;
  const bool is_value = head >= layer.query_heads + layer.kv_heads;

  // Threads past the last head stay for the shuffle.
  Bf16* place =
      qkv + (static_cast<int64_t>(blockIdx.y) * heads + min(head, heads - 1)) * kHeadSize + channel;
  float low[8];
  float high[8];
  Load(place, low);
  Load(place + kHalf, high);
  float squares = 0;
  for (int i = 0; i < 8; ++i) squares += low[i] * low[i] + high[i] * high[i];
  squares = ReduceLanes<kHeadThreads>(squares, Sum());
  if (head >= heads) return;

  const float* norm = is_query ? layer.query_norm : layer.key_norm;
  if (!is_value && norm != nullptr) {
    const float scale = rsqrtf(squares / kHeadSize + layer.norm_epsilon);
    for (int i = 0; i < 8; ++i) {
      low[i] *= scale * norm[channel + i];
      high[i] *= scale * norm[kHalf + channel + i];
    }
  }
  if (!is_value && layer.rotary_frequencies != nullptr) {
    for (int i = 0; i < 8; ++i) {
      Rotate(row.position * layer.rotary_frequencies[channel + i], low[i], high[i]);
    }
  }
  if (!is_query) {
    place = CachePage(layer, row.slot / kPageSize, (head - layer.query_heads) % layer.kv_heads) +
            ((is_value ? kPageSize : 0) + row.slot % kPageSize) * kHeadSize + channel;
  }
  Store(low, place);
  Store(high, place + kHalf);
}

}  // namespace

void StoreKv(const Stream& stream, const Step* step, int rows, const AttentionLayer& layer,
             Bf16* qkv) {
  const bool queries_change = layer.query_norm != nullptr || layer.rotary_frequencies != nullptr;
  const int first_head = queries_change ? 0 : layer.query_heads;
  const int threads = (layer.query_heads + 2 * layer.kv_heads - first_head) * layer.head_size / 16;
  Launch(layer.head_size == 64 ? StoreKvKernel<64> : StoreKvKernel<128>,
         {dim3(CeilDiv(threads, kThreads), rows), kThreads}, stream, step, layer, first_head, qkv);
}

}  // namespace repartee::cuda
