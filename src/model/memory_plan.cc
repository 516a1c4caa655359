#include "src/model/memory_plan.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "src/base/status.h"
#include "src/model/shard.h"
#include "src/model/weights.h"

namespace repartee {
namespace {

constexpr int64_t kWideBytes = 4;
constexpr int64_t kNarrowBytes = 2;
constexpr int64_t kWorkspaceBytes = int64_t{128} << 20;  // cuBLASLt, the batch, graphs.
// The driver loads kernels, and NCCL makes buffers, only when they are first used.
constexpr int kDeviceBytesPerSpareByte = 100;
constexpr int kAttentionPartials = 5;  // Partial results for each row and head, before merging.

int64_t MatrixBytes(const Block& block, WeightFormat format) {
  const int64_t columns = block.columns.count;
  // Each output has one scale.
  if (format == WeightFormat::kInt8) return block.rows.count * (columns + kWideBytes);
  return block.rows.count * columns * (format == WeightFormat::kF32 ? kWideBytes : kNarrowBytes);
}

int64_t WeightBytes(const ModelConfig& config, const Shard& shard, const Deployment& deployment) {
  const Adapter* adapter = deployment.adapter;
  int64_t bytes = adapter == nullptr ? 0 : AdapterBytes(config, shard, *adapter);
  for (const TensorSpec& tensor : Manifest(config)) {
    Block block = BlockOf(config, shard, tensor);
    if (tensor.part == Part::kRelativeBias && config.relative_bias) {
      block.rows.count = config.relative_bias->max_distance + 1;
    }
    bytes += MatrixBytes(block, IsMatrix(tensor) ? deployment.weights : WeightFormat::kF32);
  }
  return bytes;
}

int64_t BufferBytes(const ModelConfig& config, const Shard& shard, const Deployment& deployment) {
  const int64_t rows = deployment.limits.rows;
  const int64_t readouts = deployment.limits.readouts;
  const int64_t query_width = shard.query_heads.count * config.head_size;
  const int64_t qkv_width = query_width + 2 * shard.kv_heads.count * config.head_size;
  const int64_t gated_width = 2 * shard.feed_forward.count;

  const int64_t row_bytes = 2 * kWideBytes * config.width +
                            kNarrowBytes * (config.width + query_width + shard.feed_forward.count);
  const int64_t activations = (rows + readouts) * row_bytes + rows * qkv_width * kNarrowBytes +
                              readouts * config.vocabulary * kWideBytes;
  const int64_t scratch =
      rows * (kAttentionPartials * query_width * kWideBytes + gated_width * kNarrowBytes);
  // Products of many rows widen an int8 matrix first.
  const int64_t largest_matrix =
      std::max({qkv_width, gated_width, shard.vocabulary.count}) * config.width;
  const int64_t widened =
      deployment.weights == WeightFormat::kInt8 ? largest_matrix * kNarrowBytes : 0;
  return activations + scratch + widened + kWorkspaceBytes +
         deployment.device_bytes / kDeviceBytesPerSpareByte;
}

double Gibibytes(int64_t bytes) { return static_cast<double>(bytes) / (1 << 30); }

}  // namespace

absl::StatusOr<MemoryPlan> PlanMemory(const ModelConfig& config, const Deployment& deployment) {
  MemoryPlan plan{.device_bytes = deployment.device_bytes};
  RETURN_IF_ERROR(ShardOf(config, 0, deployment.ranks).status());
  for (int rank = 0; rank < deployment.ranks; ++rank) {
    ASSIGN_OR_RETURN(const Shard shard, ShardOf(config, rank, deployment.ranks));
    plan.weight_bytes = std::max(plan.weight_bytes, WeightBytes(config, shard, deployment));
    plan.buffer_bytes = std::max(plan.buffer_bytes, BufferBytes(config, shard, deployment));
    plan.page_bytes = 2 * shard.kv_heads.count * config.head_size * kPageSize * config.layers *
                      deployment.cache_element_bytes;
  }
  const int64_t left = plan.device_bytes - plan.weight_bytes - plan.buffer_bytes;
  plan.pages = std::clamp<int64_t>(left / plan.page_bytes, 0, kMaxPages);
  return plan;
}

int64_t PagesOfTurn(const TurnShape& turn) {
  const auto pages = [](int64_t slots) { return CeilDiv(slots, kPageSize); };
  return pages(turn.context) + turn.candidates * pages(turn.tokens) +
         pages(int64_t{turn.candidates} * turn.probe_tokens);
}

int TurnsThatFit(const MemoryPlan& plan, const TurnShape& turn) {
  return plan.pages / std::max<int64_t>(PagesOfTurn(turn), 1);
}

absl::Status CheckFits(const MemoryPlan& plan, int64_t pages) {
  const int64_t cache_bytes = pages * plan.page_bytes;
  const int64_t needed = plan.weight_bytes + plan.buffer_bytes + cache_bytes;
  if (needed <= plan.device_bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrFormat(
      "the model needs %.2f GiB on each device (weights %.2f, buffers %.2f, cache %.2f), but %.2f "
      "GiB is free; try --weights int8 or a larger --tensor-parallel",
      Gibibytes(needed), Gibibytes(plan.weight_bytes), Gibibytes(plan.buffer_bytes),
      Gibibytes(cache_bytes), Gibibytes(plan.device_bytes)));
}

}  // namespace repartee
