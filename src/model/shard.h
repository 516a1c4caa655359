// How a model is divided between tensor-parallel ranks.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "src/model/config.h"
#include "src/model/weights.h"

namespace repartee {

// What one rank holds. Norms are whole on every rank.
struct Shard {
  int rank = 0;
  Range query_heads;
  Range kv_heads;  // Several ranks hold the same head when ranks outnumber the heads.
  Range feed_forward;
  Range vocabulary;  // The one split that may be uneven. It starts at a multiple of 16.
};

// The rank counts that divide the model, ascending. 1 always does.
std::vector<int> RankCounts(const ModelConfig& config);

// Fails with INVALID_ARGUMENT, naming the counts that divide the model, when `ranks` does not.
absl::StatusOr<Shard> ShardOf(const ModelConfig& config, int rank, int ranks);

struct Block {
  Range rows;
  Range columns;
};

// The part of a tensor that a shard holds, which may be empty.
Block BlockOf(const ModelConfig& config, const Shard& shard, const TensorSpec& tensor);

}  // namespace repartee
