#include "src/checkpoint/random_weights.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

namespace repartee {
namespace {

constexpr float kLogitDeviation = 2;
// Values made at once. A fixed count lets the compiler vectorise their conversion.
constexpr int kRun = 64;
constexpr int kValuesPerHash = 4;

// SplitMix64's output for a counter.
uint64_t Hash(uint64_t counter) {
  uint64_t bits = counter * 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

struct Uniform {
  float mean = 0;
  float deviation = 1;
};

void FillRun(uint64_t counter, Uniform uniform, float* values) {
  int16_t levels[kRun];
  for (int i = 0; i < kRun; i += kValuesPerHash) {
    const uint64_t bits = Hash(counter++);
    std::memcpy(levels + i, &bits, sizeof bits);
  }
  const float step = uniform.deviation * std::numbers::sqrt3_v<float> / 32768;
  for (int i = 0; i < kRun; ++i) values[i] = uniform.mean + step * levels[i];
}

class RandomWeights final : public WeightSource {
 public:
  explicit RandomWeights(ModelConfig config) : config_(std::move(config)) {}

  absl::Status Read(const TensorSpec& tensor, Range rows, Range columns,
                    float* values) const override {
    const Uniform uniform = DistributionOf(tensor);
    const uint64_t key =
        Hash(1 + tensor.is_bias + 2 * static_cast<int>(tensor.part) + 1024 * tensor.layer);
    const int64_t end = columns.first + columns.count;
    for (int64_t row = rows.first; row < rows.first + rows.count; ++row) {
      const uint64_t row_key = Hash(key + row);
      for (int64_t column = columns.first; column < end;) {
        const int64_t skipped = column % kRun;
        const int64_t count = std::min(kRun - skipped, end - column);
        float partial[kRun];
        FillRun(row_key + (column - skipped) / kValuesPerHash, uniform,
                count == kRun ? values : partial);
        if (count < kRun) std::copy_n(partial + skipped, count, values);
        values += count;
        column += count;
      }
    }
    return absl::OkStatus();
  }

 private:
  Uniform DistributionOf(const TensorSpec& tensor) const {
    if (tensor.is_bias) return {.deviation = 0.1F};
    const float by_inputs = 1 / std::sqrt(static_cast<float>(tensor.columns));
    switch (tensor.part) {
      case Part::kEmbedding:
      case Part::kHead:
      case Part::kRelativeBias:
        return {};
      case Part::kFinalNorm:
        // Mixed signs keep a tied head from always predicting the token that it was given.
        return {.deviation = kLogitDeviation * by_inputs / config_.output_scale};
      case Part::kQuery:
        // Where the family leaves the product of query and key unscaled, the weights scale it.
        return {.deviation = by_inputs / config_.query_scale /
                             std::sqrt(static_cast<float>(config_.head_size))};
      default:
        return IsMatrix(tensor) ? Uniform{.deviation = by_inputs}
                                : Uniform{.mean = 1, .deviation = 0.1F};
    }
  }

  ModelConfig config_;
};

}  // namespace

std::unique_ptr<WeightSource> NewRandomWeights(const ModelConfig& config) {
  return std::make_unique<RandomWeights>(config);
}

}  // namespace repartee
