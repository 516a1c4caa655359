// A task's queries are its rows times the query heads that share a key head. A warp takes 16 of
// them, which is one tensor-core tile and, for LaMDA, all the candidates of a turn, and streams the
// keys past them a page at a time with a running softmax, in base 2.
#include "kernels/cuda/attention.h"
#include "kernels/cuda/common.cuh"

namespace repartee::cuda {
namespace {

// Below any real logit, yet finite, so that a query that has seen no key computes no NaN.
constexpr float kNoLogit = -1e30F;

// Each warp loads one page of a tile, and all of them read the whole tile.
template <int kHeadSizeOf, int kWarpsOf, int kStagesOf, int kResidentOf>
struct Tiling {
  static constexpr int kHeadSize = kHeadSizeOf;
  static constexpr int kWarps = kWarpsOf;
  static constexpr int kStages = kStagesOf;
  static constexpr int kResident = kResidentOf;  // Blocks on a multiprocessor.
  static constexpr int kKeys = kWarps * kPageSize;
  static constexpr int kChunks = kHeadSize / 8;  // Of 16 bytes, in a key.
  static constexpr int kValuesOffset = kPageSize * kHeadSize * sizeof(Bf16);
  static constexpr int kPageBytes = 2 * kValuesOffset;
  static constexpr int kStageBytes = kWarps * kPageBytes;
};

// One of the two queries that a lane has a share of.
struct Query {
  bool real;  // Padding repeats the task's last query, and is not written.
  int row;
  int head;
  int target;
  int own_entry;  // The page-list entry that a key at the query's own position would have.
  float largest = kNoLogit;
  float total = 0;  // This lane's part of the sum of weights.
};

template <typename T>
__device__ __forceinline__ void StartLoad(const Bf16* page, int first_entry, const Span& span,
                                          unsigned char* to) {
#pragma unroll
  for (int i = 0; i < kPageSize * T::kChunks / kWarpSize; ++i) {
    const int chunk = i * kWarpSize + threadIdx.x % kWarpSize;
    const int key = chunk / T::kChunks;
    // Slots outside the span may hold NaN, which a weight of zero would not cancel.
    const bool valid = static_cast<unsigned>(first_entry + key - span.first_entry) <
                       static_cast<unsigned>(span.key_count);
    const int offset = SwizzledOffset<T::kChunks>(key, chunk % T::kChunks);
    CopyAsync(to + offset, page + chunk * 8, valid);
    CopyAsync(to + T::kValuesOffset + offset, page + kPageSize * T::kHeadSize + chunk * 8, valid);
  }
}

template <typename T>
__device__ __forceinline__ void MultiplyKeys(const uint32_t (&queries)[T::kHeadSize / 16][4],
                                             const unsigned char* stage,
                                             float (&scores)[T::kKeys / 8][4]) {
  const int lane = threadIdx.x % kWarpSize;
#pragma unroll
  for (int slice = 0; slice < T::kHeadSize / 16; ++slice) {
    const int offset =
        SwizzledOffset<T::kChunks>(lane % 8 + lane / 16 * 8, 2 * slice + lane / 8 % 2);
#pragma unroll
    for (int page = 0; page < T::kWarps; ++page) {
      uint32_t keys[4];
      LoadMatrices(keys, stage + page * T::kPageBytes + offset);
      MultiplyAdd(scores[2 * page], queries[slice], keys[0], keys[1]);
      MultiplyAdd(scores[2 * page + 1], queries[slice], keys[2], keys[3]);
    }
  }
}

// Turns the products of query `which` with the tile at `first_entry` into softmax weights, and
// returns the factor by which its earlier weights shrink.
template <typename T>
__device__ __forceinline__ float Weigh(const AttentionLayer& layer, const Span& span,
                                       int first_entry, int which, Query& query,
                                       float (&scores)[T::kKeys / 8][4]) {
  const float scale = layer.query_scale * kLog2E;
  const bool biased = layer.distance_bias != nullptr;
  const float* bias = biased ? layer.distance_bias + query.head * layer.distances : nullptr;
  const int far = biased ? layer.distances - 1 : 0;
  const int end_entry = span.first_entry + span.key_count;
  const int last_entry = first_entry + T::kKeys - 1;
  float largest = query.largest;

  if (first_entry >= span.first_entry && last_entry < end_entry &&
      query.own_entry - last_entry >= far) {
    // Most tiles of a long context are wholly visible, and far enough to share one bias.
    const float shift = biased ? bias[far] * kLog2E : 0;
#pragma unroll
    for (int i = 0; i < T::kKeys / 4; ++i) {
      float& score = scores[i / 2][2 * which + i % 2];
      score = score * scale + shift;
      largest = fmaxf(largest, score);
    }
  } else {
#pragma unroll
    for (int i = 0; i < T::kKeys / 4; ++i) {
      float& score = scores[i / 2][2 * which + i % 2];
      const int entry = first_entry + i / 2 * 8 + threadIdx.x % 4 * 2 + i % 2;
      const int distance = query.own_entry - entry;
      const float shift = biased ? bias[min(max(distance, 0), far)] * kLog2E : 0;
      const bool visible = entry >= span.first_entry && entry < end_entry && distance >= 0;
      score = visible ? score * scale + shift : -INFINITY;
      largest = fmaxf(largest, score);
    }
  }

  largest = ReduceLanes<4>(largest, Max());
  const float shrink = FastExp2(query.largest - largest);
  query.largest = largest;
  query.total *= shrink;
#pragma unroll
  for (int i = 0; i < T::kKeys / 4; ++i) {
    float& score = scores[i / 2][2 * which + i % 2];
    score = FastExp2(score - largest);
    query.total += score;
  }
  return shrink;
}

template <typename T>
__device__ __forceinline__ void AddValues(const float (&weights)[T::kKeys / 8][4],
                                          const unsigned char* stage,
                                          float (&sums)[T::kHeadSize / 8][4]) {
  const int lane = threadIdx.x % kWarpSize;
#pragma unroll
  for (int page = 0; page < T::kWarps; ++page) {
    // Two result fragments side by side have the layout of one left operand.
    const auto& low = weights[2 * page];
    const auto& high = weights[2 * page + 1];
    const uint32_t packed[4] = {PackBf16(low[0], low[1]), PackBf16(low[2], low[3]),
                                PackBf16(high[0], high[1]), PackBf16(high[2], high[3])};
#pragma unroll
    for (int slice = 0; slice < T::kHeadSize / 16; ++slice) {
      uint32_t values[4];
      LoadMatricesTransposed(values,
                             stage + page * T::kPageBytes + T::kValuesOffset +
                                 SwizzledOffset<T::kChunks>(lane % 16, 2 * slice + lane / 16));
      MultiplyAdd(sums[2 * slice], packed, values[0], values[1]);
      MultiplyAdd(sums[2 * slice + 1], packed, values[2], values[3]);
    }
  }
}

template <typename T>
__device__ __forceinline__ void WriteResult(const AttentionLayer& layer, const Query& query,
                                            int which, const float (&sums)[T::kHeadSize / 8][4],
                                            const Partials& partials, Bf16* out) {
  float total = ReduceLanes<4>(query.total, Sum());
  if (!query.real) return;
  const bool is_final = query.target == kFinalTarget;
  const int64_t place =
      static_cast<int64_t>(is_final ? query.row : query.target) * layer.query_heads + query.head;
  if (is_final && layer.zero_logit) total += FastExp2(-query.largest);
  if (!is_final && threadIdx.x % 4 == 0) partials.log2_totals[place] = query.largest + log2f(total);
  const float share = total == 0 ? 0 : FastReciprocal(total);
  const int64_t first = place * T::kHeadSize + threadIdx.x % 4 * 2;
#pragma unroll
  for (int i = 0; i < T::kHeadSize / 8; ++i) {
    const float pair[2] = {sums[i][2 * which] * share, sums[i][2 * which + 1] * share};
    if (is_final) {
      Store(pair, out + first + 8 * i);
    } else {
      Store(pair, partials.values + first + 8 * i);
    }
  }
}

// Attends with the block's queries, which are those of `task` from `first_query` on.
template <typename T>
__device__ __forceinline__ void Attend(const Step& step, const AttentionTask& task, int kv_head,
                                       int first_query, const AttentionLayer& layer,
                                       const Bf16* qkv, const Partials& partials, Bf16* out) {
  const int warp = threadIdx.x / kWarpSize;
  const int lane = threadIdx.x % kWarpSize;
  const Span& span = task.span;
  const int first_page = span.first_entry / kPageSize;
  const int last_page = (span.first_entry + span.key_count - 1) / kPageSize;
  const int tiles = (last_page - first_page) / T::kWarps + 1;
  const auto stage = [](int tile) { return SharedMemory() + tile % T::kStages * T::kStageBytes; };
  const auto start_load = [&](int tile) {
    if (tile < tiles) {
      const int page = first_page + tile * T::kWarps + warp;
      StartLoad<T>(CachePage(layer, step.pages[min(page, last_page)], kv_head), page * kPageSize,
                   span, stage(tile) + warp * T::kPageBytes);
    }
    CommitCopies();
  };
#pragma unroll
  for (int tile = 0; tile < T::kStages - 1; ++tile) start_load(tile);

  const int group = layer.query_heads / layer.kv_heads;
  Query queries[2];
  uint32_t fragments[T::kHeadSize / 16][4];
#pragma unroll
  for (int which = 0; which < 2; ++which) {
    Query& query = queries[which];
    const int wanted = first_query + warp * 16 + which * 8 + lane / 4;
    const int index = min(wanted, span.row_count * group - 1);
    query.real = index == wanted;
    query.row = span.first_row + index / group;
    query.head = kv_head * group + index % group;
    query.target = step.targets[task.first_target + index / group];
    query.own_entry = span.first_entry + step.rows[query.row].position - span.first_position;
    const int64_t heads = layer.query_heads + 2 * layer.kv_heads;
    const auto* pairs =
        reinterpret_cast<const uint32_t*>(qkv + (query.row * heads + query.head) * T::kHeadSize);
#pragma unroll
    for (int i = 0; i < T::kHeadSize / 8; ++i) {
      fragments[i / 2][i % 2 * 2 + which] = pairs[4 * i + lane % 4];
    }
  }

  float sums[T::kHeadSize / 8][4] = {};
  for (int tile = 0; tile < tiles; ++tile) {
    WaitForCopies<T::kStages - 2>();
    __syncthreads();  // This tile has arrived, and the last one's stage is free.
    start_load(tile + T::kStages - 1);

    float scores[T::kKeys / 8][4] = {};
    MultiplyKeys<T>(fragments, stage(tile), scores);
    const int first_entry = first_page * kPageSize + tile * T::kKeys;
#pragma unroll
    for (int which = 0; which < 2; ++which) {
      const float shrink = Weigh<T>(layer, span, first_entry, which, queries[which], scores);
#pragma unroll
      for (auto& sum : sums) {
        sum[2 * which] *= shrink;
        sum[2 * which + 1] *= shrink;
      }
    }
    AddValues<T>(scores, stage(tile), sums);
  }
  __syncthreads();  // The block's next task may now load over this one's tiles.
  WriteResult<T>(layer, queries[0], 0, sums, partials, out);
  WriteResult<T>(layer, queries[1], 1, sums, partials, out);
}

// A task of full height fills one block for each query head. A lower one leaves some idle, and so
// reads its keys fewer times.
template <typename T>
__global__ void __launch_bounds__(T::kWarps* kWarpSize, T::kResident)
    AttendKernel(const Step* running, AttentionLayer layer, const Bf16* qkv, Partials partials,
                 Bf16* out) {
  constexpr TaskHeight kHeight = T::kWarps == 1 ? kShortTask : kTallTask;
  WaitForEarlierKernels();
  const Step step = *running;
  const int group = layer.query_heads / layer.kv_heads;
  for (int unit = blockIdx.x; unit < step.task_counts[kHeight] * layer.query_heads;
       unit += gridDim.x) {
    const AttentionTask task = step.tasks[kHeight][unit / layer.query_heads];
    const int first_query = unit % layer.query_heads / layer.kv_heads * T::kWarps * 16;
    if (first_query >= task.span.row_count * group) continue;
    Attend<T>(step, task, unit % layer.kv_heads, first_query, layer, qkv, partials, out);
  }
}

template <typename T>
void LaunchAttend(const Stream& stream, const Step* step, int task_count,
                  const AttentionLayer& layer, const Bf16* qkv, const Partials& partials,
                  Bf16* out) {
  constexpr int kSharedBytes = T::kStages * T::kStageBytes;
  const int blocks = task_count == kAnyTaskCount
                         ? ResidentBlocks(stream, kSharedBytes, T::kResident)
                         : task_count * layer.query_heads;
  if (blocks == 0) return;
  Launch(AttendKernel<T>, {dim3(blocks), T::kWarps * kWarpSize, kSharedBytes}, stream, step, layer,
         qkv, partials, out);
}

constexpr int kMergeThreads = 128;

// A thread merges four channels of one head, in a fixed order.
__global__ void MergeKernel(const Step* step, AttentionLayer layer, Partials partials, Bf16* out) {
  WaitForEarlierKernels();
  const int64_t width = layer.query_heads * layer.head_size;
  const int column = (blockIdx.x * kMergeThreads + threadIdx.x) * 4;
  const int row = blockIdx.y;
  if (row >= step->row_count || column >= width) return;
  const int first = step->first_partials[row];
  const int end = step->first_partials[row + 1];
  if (first == end) return;

  const int head = column / layer.head_size;
  float largest = layer.zero_logit ? 0 : kNoLogit;
  float total = layer.zero_logit ? 1 : 0;
  float sums[4] = {};
#pragma unroll 4
  for (int partial = first; partial < end; ++partial) {
    const float log2_total = partials.log2_totals[partial * layer.query_heads + head];
    float values[4];
    Load(partials.values + partial * width + column, values);
    const float new_largest = fmaxf(largest, log2_total);
    const float shrink = FastExp2(largest - new_largest);
    const float weight = FastExp2(log2_total - new_largest);
    largest = new_largest;
    total = total * shrink + weight;
    for (int i = 0; i < 4; ++i) sums[i] = sums[i] * shrink + values[i] * weight;
  }
  for (float& sum : sums) sum *= FastReciprocal(total);
  Store(sums, out + row * width + column);
}

template <int kHeadSize>
using ShortTiling = Tiling<kHeadSize, kShortTaskRows / 16, /*stages=*/3, /*resident=*/8>;
template <int kHeadSize>
using TallTiling = Tiling<kHeadSize, kTallTaskRows / 16, /*stages=*/2, /*resident=*/2>;

}  // namespace

void AttendTasks(const Stream& stream, const Step* step, TaskHeight height, int task_count,
                 const AttentionLayer& layer, const Bf16* qkv, const Partials& partials,
                 Bf16* out) {
  const bool small = layer.head_size == 64;
  const auto launch = height == kShortTask
                          ? (small ? LaunchAttend<ShortTiling<64>> : LaunchAttend<ShortTiling<128>>)
                          : (small ? LaunchAttend<TallTiling<64>> : LaunchAttend<TallTiling<128>>);
  launch(stream, step, task_count, layer, qkv, partials, out);
}

void MergePartials(const Stream& stream, const Step* step, int rows, const AttentionLayer& layer,
                   const Partials& partials, Bf16* out) {
  const int threads = layer.query_heads * layer.head_size / 4;
  Launch(MergeKernel, {dim3(CeilDiv(threads, kMergeThreads), rows), kMergeThreads}, stream, step,
         layer, partials, out);
}

}  // namespace repartee::cuda
