// Each operation of src/backend/backend.h, written plainly in double precision.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "src/backend/backend.h"
#include "tests/backend/table.h"

namespace repartee::reference {

Table Embed(const Batch& batch, const Table& table, int first_token, double scale);
Table Add(const Table& left, const Table& right);
Table Norm(const Table& in, std::span<const float> weight, double epsilon);
Table Linear(const Table& in, const Table& matrix, std::span<const float> bias = {});
// `in` holds each row's gates, then what they scale.
Table Activate(const Table& in, GateActivation activation);
Table GatherReadouts(const Batch& batch, const Table& all);

double LogProbability(std::span<const float> logits, int token);
// The token that `draw` picks from `logits`.
int Pick(std::span<const float> logits, const Draw& draw);

// `Attention` with its vectors on the host. Empty ones are features that the model lacks.
struct AttentionSettings {
  AttentionShape shape;
  float query_scale = 1;
  bool zero_logit = false;
  std::vector<float> query_norm;
  std::vector<float> key_norm;
  float norm_epsilon = 0;
  std::vector<float> rotary_frequencies;
  std::vector<float> distance_bias;
};

// An attention layer with its cache.
class AttentionLayer {
 public:
  explicit AttentionLayer(AttentionSettings settings) : settings_(std::move(settings)) {}

  void StoreKv(const Batch& batch, const Table& qkv);
  Table Attend(const Batch& batch, const Table& qkv) const;

 private:
  using Head = std::vector<double>;
  struct Entry {
    std::vector<Head> keys;
    std::vector<Head> values;
  };
  struct VisibleEntry {
    const Entry* entry;
    int distance;
  };

  Head ReadHead(std::span<const float> row, int head) const;
  Head NormAndRotate(Head head, std::span<const float> norm, int position) const;
  std::vector<VisibleEntry> VisibleFrom(const Batch& batch, int row) const;
  Head AttendHead(const Head& query, int head, std::span<const VisibleEntry> visible) const;

  AttentionSettings settings_;
  std::map<int, Entry> slots_;
};

}  // namespace repartee::reference
