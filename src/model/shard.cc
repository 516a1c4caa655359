#include "src/model/shard.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace repartee {
namespace {

// Keeps each rank's columns of the logits aligned for vector stores.
constexpr int kVocabularyUnit = 16;

bool Divides(const ModelConfig& config, int ranks) {
  return ranks > 0 && config.query_heads % ranks == 0 && config.feed_forward % ranks == 0 &&
         (config.kv_heads % ranks == 0 || ranks % config.kv_heads == 0) &&
         ranks <= CeilDiv(config.vocabulary, kVocabularyUnit);
}

// When ranks outnumber the items, neighbours get the same one.
Range ShareOf(int64_t items, int rank, int ranks) {
  const int64_t first = items * rank / ranks;
  return {first, std::max<int64_t>(items * (rank + 1) / ranks - first, 1)};
}

Range Scaled(Range range, int factor) { return {range.first * factor, range.count * factor}; }

Block BlockOfWeight(const ModelConfig& config, const Shard& shard, const TensorSpec& tensor) {
  const Range rows{0, tensor.rows};
  const Range columns{0, tensor.columns};
  switch (tensor.part) {
    case Part::kEmbedding:
    case Part::kHead:
      return {shard.vocabulary, columns};
    case Part::kQuery:
      return {Scaled(shard.query_heads, config.head_size), columns};
    case Part::kKey:
    case Part::kValue:
      return {Scaled(shard.kv_heads, config.head_size), columns};
    case Part::kRelativeBias:
      return {rows, shard.query_heads};
    case Part::kAttentionOutput:
      return {rows, Scaled(shard.query_heads, config.head_size)};
    case Part::kGate:
    case Part::kUp:
      return {shard.feed_forward, columns};
    case Part::kDown:
      return {rows, shard.feed_forward};
    default:
      return {rows, columns};
  }
}

}  // namespace

std::vector<int> RankCounts(const ModelConfig& config) {
  std::vector<int> counts;
  for (int ranks = 1; ranks <= config.query_heads; ++ranks) {
    if (Divides(config, ranks)) counts.push_back(ranks);
  }
  return counts;
}

absl::StatusOr<Shard> ShardOf(const ModelConfig& config, int rank, int ranks) {
  if (!Divides(config, ranks)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%d ranks do not divide a model with %d query heads, %d key-value heads and a feed-forward "
        "width of %d; these counts do: %s",
        ranks, config.query_heads, config.kv_heads, config.feed_forward,
        absl::StrJoin(RankCounts(config), ", ")));
  }
  if (rank < 0 || rank >= ranks) {
    return absl::InvalidArgumentError(absl::StrFormat("there is no rank %d of %d", rank, ranks));
  }
  Range vocabulary =
      Scaled(ShareOf(CeilDiv(config.vocabulary, kVocabularyUnit), rank, ranks), kVocabularyUnit);
  vocabulary.count = std::min(vocabulary.count, config.vocabulary - vocabulary.first);
  return Shard{.rank = rank,
               .query_heads = ShareOf(config.query_heads, rank, ranks),
               .kv_heads = ShareOf(config.kv_heads, rank, ranks),
               .feed_forward = ShareOf(config.feed_forward, rank, ranks),
               .vocabulary = vocabulary};
}

Block BlockOf(const ModelConfig& config, const Shard& shard, const TensorSpec& tensor) {
  if (!tensor.is_bias) return BlockOfWeight(config, shard, tensor);
  // The ranks' results of a return projection are summed, so only one may add its bias.
  const bool summed = tensor.part == Part::kAttentionOutput || tensor.part == Part::kDown;
  if (summed && shard.rank != 0) return {};
  return {{0, 1}, BlockOfWeight(config, shard, WeightOf(config, tensor.part)).rows};
}

}  // namespace repartee
