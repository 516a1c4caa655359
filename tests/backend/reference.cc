#include "tests/backend/reference.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "kernels/common/draw.h"

namespace repartee::reference {
namespace {

template <typename Left, typename Right>
double Dot(const Left& left, const Right& right) {
  double sum = 0;
  for (size_t i = 0; i < left.size(); ++i) sum += double{left[i]} * double{right[i]};
  return sum;
}

template <typename Values>
double InverseRms(const Values& values, double epsilon) {
  return 1 / std::sqrt(Dot(values, values) / values.size() + epsilon);
}

double Activation(double x, GateActivation activation) {
  if (activation == GateActivation::kSilu) return x / (1 + std::exp(-x));
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

template <typename Function>
Table Tabulate(int rows, int columns, Function value) {
  Table out(rows, columns);
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column) out[row][column] = value(row, column);
  }
  return out;
}

}  // namespace

Table Embed(const Batch& batch, const Table& table, int first_token, double scale) {
  return Tabulate(batch.rows.size(), table.columns, [&](int row, int column) {
    const int index = batch.rows[row].token - first_token;
    return index >= 0 && index < table.rows ? scale * table[index][column] : 0;
  });
}

Table Add(const Table& left, const Table& right) {
  return Tabulate(left.rows, left.columns,
                  [&](int row, int column) { return left[row][column] + right[row][column]; });
}

Table Norm(const Table& in, std::span<const float> weight, double epsilon) {
  std::vector<double> scales(in.rows);
  for (int row = 0; row < in.rows; ++row) scales[row] = InverseRms(in[row], epsilon);
  return Tabulate(in.rows, in.columns, [&](int row, int column) {
    return in[row][column] * scales[row] * weight[column];
  });
}

Table Linear(const Table& in, const Table& matrix, std::span<const float> bias) {
  return Tabulate(in.rows, matrix.rows, [&](int row, int output) {
    return Dot(in[row], matrix[output]) + (bias.empty() ? 0 : bias[output]);
  });
}

Table Activate(const Table& in, GateActivation activation) {
  const int half = in.columns / 2;
  return Tabulate(in.rows, half, [&](int row, int column) {
    return Activation(in[row][column], activation) * in[row][half + column];
  });
}

Table GatherReadouts(const Batch& batch, const Table& all) {
  return Tabulate(batch.readouts.size(), all.columns,
                  [&](int row, int column) { return all[batch.readouts[row]][column]; });
}

double LogProbability(std::span<const float> logits, int token) {
  const double largest = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - largest);
  return logits[token] - largest - std::log(total);
}

int Pick(std::span<const float> logits, const Draw& draw) {
  const int count = std::min<int>(logits.size(), kMaxTopK);
  std::vector<int> ids(logits.size());
  std::iota(ids.begin(), ids.end(), 0);
  std::partial_sort(ids.begin(), ids.begin() + count, ids.end(), [&](int a, int b) {
    return logits[a] > logits[b] || (logits[a] == logits[b] && a < b);
  });
  std::vector<float> best(count);
  for (int i = 0; i < count; ++i) best[i] = logits[ids[i]];
  return ids[PickAmongBest(best.data(), count, draw)];
}

void AttentionLayer::StoreKv(const Batch& batch, const Table& qkv) {
  const AttentionShape& shape = settings_.shape;
  for (int row = 0; row < qkv.rows; ++row) {
    Entry entry;
    for (int head = shape.query_heads; head < shape.query_heads + shape.kv_heads; ++head) {
      entry.keys.push_back(
          NormAndRotate(ReadHead(qkv[row], head), settings_.key_norm, batch.rows[row].position));
      entry.values.push_back(ReadHead(qkv[row], head + shape.kv_heads));
    }
    slots_[batch.rows[row].slot] = std::move(entry);
  }
}

Table AttentionLayer::Attend(const Batch& batch, const Table& qkv) const {
  const AttentionShape& shape = settings_.shape;
  Table out(qkv.rows, shape.query_heads * shape.head_size);
  for (int row = 0; row < qkv.rows; ++row) {
    const std::vector<VisibleEntry> visible = VisibleFrom(batch, row);
    for (int head = 0; head < shape.query_heads; ++head) {
      const Head query =
          NormAndRotate(ReadHead(qkv[row], head), settings_.query_norm, batch.rows[row].position);
      std::ranges::copy(AttendHead(query, head, visible), &out[row][head * shape.head_size]);
    }
  }
  return out;
}

AttentionLayer::Head AttentionLayer::ReadHead(std::span<const float> row, int head) const {
  const auto channels = row.subspan(head * settings_.shape.head_size, settings_.shape.head_size);
  return {channels.begin(), channels.end()};
}

AttentionLayer::Head AttentionLayer::NormAndRotate(Head head, std::span<const float> norm,
                                                   int position) const {
  const double scale = InverseRms(head, settings_.norm_epsilon);
  for (size_t i = 0; i < norm.size(); ++i) head[i] *= scale * norm[i];
  const size_t half = settings_.rotary_frequencies.size();
  for (size_t i = 0; i < half; ++i) {
    // Checkpoints are trained with the angle rounded to float32.
    const double angle = static_cast<float>(position) * settings_.rotary_frequencies[i];
    const double x = head[i];
    const double y = head[i + half];
    head[i] = x * std::cos(angle) - y * std::sin(angle);
    head[i + half] = y * std::cos(angle) + x * std::sin(angle);
  }
  return head;
}

std::vector<AttentionLayer::VisibleEntry> AttentionLayer::VisibleFrom(const Batch& batch,
                                                                      int row) const {
  std::vector<VisibleEntry> visible;
  for (const Span& span : batch.spans) {
    if (row < span.first_row || row >= span.first_row + span.row_count) continue;
    for (int key = 0; key < span.key_count; ++key) {
      const int distance = batch.rows[row].position - (span.first_position + key);
      if (distance < 0) break;
      visible.push_back(
          {&slots_.at(KeySlot(batch.pages.data(), span.first_entry + key)), distance});
    }
  }
  return visible;
}

AttentionLayer::Head AttentionLayer::AttendHead(const Head& query, int head,
                                                std::span<const VisibleEntry> visible) const {
  const AttentionShape& shape = settings_.shape;
  const int kv_head = head / (shape.query_heads / shape.kv_heads);
  const int distances = settings_.distance_bias.size() / shape.query_heads;
  std::vector<double> logits;
  for (const auto& [entry, distance] : visible) {
    logits.push_back(settings_.query_scale * Dot(query, entry->keys[kv_head]));
    if (distances == 0) continue;
    logits.back() += settings_.distance_bias[head * distances + std::min(distance, distances - 1)];
  }
  if (settings_.zero_logit) logits.push_back(0);

  const double largest = std::ranges::max(logits);
  double total = 0;
  for (const double logit : logits) total += std::exp(logit - largest);
  Head out(shape.head_size);
  for (size_t key = 0; key < visible.size(); ++key) {
    const double weight = std::exp(logits[key] - largest) / total;
    const Head& value = visible[key].entry->values[kv_head];
    for (size_t i = 0; i < out.size(); ++i) out[i] += weight * value[i];
  }
  return out;
}

}  // namespace repartee::reference
