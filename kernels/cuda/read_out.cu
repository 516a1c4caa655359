// One block a row. The k-th largest of 256 groups' maxima is a lower bound on the k-th largest
// logit, so a second pass gathers few more than k contenders, and only those are sorted.
#include "kernels/common/draw.h"
#include "kernels/cuda/common.cuh"
#include "kernels/cuda/read_out.h"

namespace repartee::cuda {
namespace {

constexpr int kThreads = 1024;
constexpr int kGroupThreads = kThreads / kMaxTopK;

// A logit and its token as one number. No two are equal, and of equal logits the lower id is the
// larger key. Every key is above zero.
using Key = unsigned long long;  // The type that CUDA's shuffles take.

__device__ __forceinline__ Key MakeKey(float logit, int token) {
  const uint32_t bits = __float_as_uint(logit + 0.0F);  // The addition turns -0 into 0.
  const uint32_t ordered = (bits >> 31) != 0 ? ~bits : bits | 0x80000000U;
  return Key{ordered} << 32 | ~static_cast<uint32_t>(token);
}

__device__ __forceinline__ int TokenOf(Key key) { return ~static_cast<uint32_t>(key); }

struct Shared {
  Key contenders[kThreads];
  Key best[kMaxTopK];  // Descending.
  float best_logits[kMaxTopK];
  float reduction[kWarpSize];
  int contender_count;
  int top_k;
};

// Sorts the first `count` contenders into `best`, by counting the ones above each.
__device__ void KeepBest(Shared& shared, int count) {
  __syncthreads();
  if (static_cast<int>(threadIdx.x) < count) {
    const Key key = shared.contenders[threadIdx.x];
    int rank = 0;
    for (int i = 0; i < count; ++i) rank += shared.contenders[i] > key ? 1 : 0;
    if (key != 0 && rank < kMaxTopK) shared.best[rank] = key;
  }
  __syncthreads();
}

// Narrows `best`, which holds the groups' maxima, to the row's `top_k` largest logits.
__device__ void FindBest(Shared& shared, const float* logits, int token_count, int top_k) {
  // When there are more contenders than room, those that fitted give a higher bound to try.
  for (int found = kThreads + 1; found > kThreads;) {
    const Key bound = shared.best[top_k - 1];
    if (threadIdx.x == 0) shared.contender_count = 0;
    __syncthreads();
#pragma unroll 8
    for (int token = threadIdx.x; token < token_count; token += kThreads) {
      const Key key = MakeKey(logits[token], token);
      if (key < bound) continue;
      const int place = atomicAdd(&shared.contender_count, 1);
      if (place < kThreads) shared.contenders[place] = key;
    }
    __syncthreads();
    found = shared.contender_count;
    KeepBest(shared, min(found, kThreads));
  }
  if (static_cast<int>(threadIdx.x) < top_k) {
    shared.best_logits[threadIdx.x] = logits[TokenOf(shared.best[threadIdx.x])];
  }
  __syncthreads();
}

__global__ void __launch_bounds__(kThreads)
    ReadOutKernel(const Step* running, const float* logits, int64_t stride, int token_count,
                  Drawn* drawn, float* lookups) {
  WaitForEarlierKernels();
  const Step step = *running;
  const int readout = blockIdx.x;
  if (readout >= step.readout_count) return;
  logits += readout * stride;
  Shared& shared = *reinterpret_cast<Shared*>(SharedMemory());
  if (threadIdx.x == 0) shared.top_k = 0;
  if (threadIdx.x < kMaxTopK) shared.best[threadIdx.x] = 0;
  __syncthreads();

  for (int i = threadIdx.x; i < step.draw_count; i += kThreads) {
    if (step.draws[i].readout == readout) atomicMax(&shared.top_k, step.draws[i].top_k);
  }
  Key maximum = 0;
#pragma unroll 8
  for (int token = threadIdx.x; token < token_count; token += kThreads) {
    maximum = Max()(maximum, MakeKey(logits[token], token));
  }
  maximum = ReduceLanes<kGroupThreads>(maximum, Max());
  if (threadIdx.x % kGroupThreads == 0) shared.contenders[threadIdx.x / kGroupThreads] = maximum;
  KeepBest(shared, kMaxTopK);

  const float largest = logits[TokenOf(shared.best[0])];
  float total = 0;
#pragma unroll 8
  for (int token = threadIdx.x; token < token_count; token += kThreads) {
    total += FastExp2((logits[token] - largest) * kLog2E);
  }
  const float log_total = logf(ReduceBlock(total, Sum(), shared.reduction));
  for (int i = threadIdx.x; i < step.lookup_count; i += kThreads) {
    const Lookup lookup = step.lookups[i];
    if (lookup.readout == readout) lookups[i] = logits[lookup.token] - largest - log_total;
  }

  const int top_k = min(shared.top_k, token_count);
  if (top_k == 0) return;
  FindBest(shared, logits, token_count, top_k);
  for (int i = threadIdx.x; i < step.draw_count; i += kThreads) {
    const Draw draw = step.draws[i];
    if (draw.readout != readout) continue;
    const int pick = PickAmongBest(shared.best_logits, top_k, draw);
    drawn[i] = {TokenOf(shared.best[pick]), shared.best_logits[pick] - largest - log_total};
  }
}

}  // namespace

void ReadOut(const Stream& stream, const Step* step, int rows, const float* logits, int64_t stride,
             int token_count, Drawn* drawn, float* lookups) {
  Launch(ReadOutKernel, {dim3(rows), kThreads, sizeof(Shared)}, stream, step, logits, stride,
         token_count, drawn, lookups);
}

}  // namespace repartee::cuda
