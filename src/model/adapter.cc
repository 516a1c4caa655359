#include "src/model/adapter.h"

#include <algorithm>

#include "src/base/status.h"

namespace repartee {
namespace {

// The update to the shard's block of `matrix`, with its rank padded by zeros.
LowRankSource ShareOf(const ModelConfig& config, const Shard& shard, const TensorSpec& matrix,
                      const Adapter::Update& update) {
  const auto [rows, columns] = BlockOf(config, shard, matrix);
  const int rank = RoundUp(update.rank, LowRankSource::kRankUnit);
  LowRankSource share{.outputs = static_cast<int>(rows.count),
                      .inputs = static_cast<int>(columns.count),
                      .rank = rank,
                      .a = std::vector<float>(rank * columns.count),
                      .b = std::vector<float>(rows.count * rank)};
  for (int r = 0; r < update.rank; ++r) {
    std::copy_n(&update.a[r * matrix.columns + columns.first], columns.count,
                &share.a[r * columns.count]);
  }
  for (int64_t row = 0; row < rows.count; ++row) {
    std::copy_n(&update.b[(rows.first + row) * update.rank], update.rank, &share.b[row * rank]);
  }
  return share;
}

}  // namespace

absl::StatusOr<AdapterParameters> LoadAdapter(const ModelConfig& config, const Shard& shard,
                                              const Adapter& adapter, Backend& backend) {
  AdapterParameters loaded;
  ASSIGN_OR_RETURN(loaded.embeddings, backend.LoadVector(adapter.embeddings));
  for (const auto& updates : adapter.layers) {
    auto& layer = loaded.layers.emplace_back();
    for (const auto& [part, update] : updates) {
      ASSIGN_OR_RETURN(layer[part],
                       backend.LoadLowRank(ShareOf(config, shard, WeightOf(config, part), update)));
    }
  }
  ASSIGN_OR_RETURN(loaded.head, backend.LoadVector(adapter.head));
  ASSIGN_OR_RETURN(loaded.head_bias, backend.LoadVector(adapter.head_bias));
  return loaded;
}

int64_t AdapterBytes(const ModelConfig& config, const Shard& shard, const Adapter& adapter) {
  int64_t values = adapter.embeddings.size() + adapter.head.size() + adapter.head_bias.size();
  for (const auto& updates : adapter.layers) {
    for (const auto& [part, update] : updates) {
      const auto [rows, columns] = BlockOf(config, shard, WeightOf(config, part));
      values += RoundUp(update.rank, LowRankSource::kRankUnit) * (rows.count + columns.count);
    }
  }
  return values * sizeof(float);
}

}  // namespace repartee
