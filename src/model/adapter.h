// Discriminators learned for a frozen model: an embedding and a rating for each attribute, and
// low-rank updates that act only on a batch's attribute rows.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "src/backend/backend.h"
#include "src/model/shard.h"
#include "src/model/weights.h"

namespace repartee {

// A whole adapter on the host, in the shapes of the model that it is for.
struct Adapter {
  struct Update {
    int rank = 0;          // 1 to LowRankSource::kMaxRank.
    std::vector<float> a;  // [rank, the matrix's inputs]
    std::vector<float> b;  // [the matrix's outputs, rank]
  };

  std::vector<float> embeddings;  // [kAttributes, width]
  // The layers that attribute rows pass through. Only kQuery, kAttentionOutput and kDown may have
  // an update, so the keys of other rows serve as they are.
  std::vector<std::map<Part, Update>> layers;
  std::vector<float> head;       // [kAttributes, width]
  std::vector<float> head_bias;  // [kAttributes]
  float safety_threshold = 0;    // The one that was chosen for these weights.
};

// One rank's share of an adapter, as a back end holds it.
struct AdapterParameters {
  std::unique_ptr<Vector> embeddings;
  std::vector<std::map<Part, std::unique_ptr<LowRank>>> layers;
  std::unique_ptr<Vector> head;
  std::unique_ptr<Vector> head_bias;
};

// An update is split as its matrix is, so it needs no traffic between ranks of its own.
absl::StatusOr<AdapterParameters> LoadAdapter(const ModelConfig& config, const Shard& shard,
                                              const Adapter& adapter, Backend& backend);

// The memory that LoadAdapter takes.
int64_t AdapterBytes(const ModelConfig& config, const Shard& shard, const Adapter& adapter);

}  // namespace repartee
