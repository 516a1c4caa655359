#include "src/model/parameters.h"

#include <algorithm>
#include <mutex>

#include "src/base/status.h"
#include "src/model/positions.h"

namespace repartee {
namespace {

// A ReLU as a SiLU gate: silu(k x) / k tends to relu(x), and with this k they differ by under 1e-9.
// The gate's weights are k times those given, and what it scales is the constant 1 / k.
MatrixSource AsGate(const MatrixSource& rectified) {
  constexpr float kSteepness = 0x1p30F;
  MatrixSource gated{.outputs = 2 * rectified.outputs, .inputs = rectified.inputs, .gated = true};
  gated.bias.resize(rectified.outputs, 0);
  gated.bias.resize(gated.outputs, 1 / kSteepness);
  gated.read = [rectified](int64_t first, int64_t count, float* values) {
    const int64_t gates = std::clamp<int64_t>(rectified.outputs - first, 0, count);
    if (gates > 0) rectified.read(first, gates, values);
    for (float& value : std::span(values, gates * rectified.inputs)) value *= kSteepness;
    std::fill(values + gates * rectified.inputs, values + count * rectified.inputs, 0.0F);
  };
  return gated;
}

class Loader {
 public:
  Loader(const ModelConfig& config, const Shard& shard, const WeightSource& weights,
         Backend& backend)
      : config_(config), shard_(shard), weights_(weights), backend_(backend) {}

  absl::StatusOr<Parameters> Load() && {
    ASSIGN_OR_RETURN(loaded_.embedding, Stack({Part::kEmbedding}));
    if (!config_.tied) {
      ASSIGN_OR_RETURN(loaded_.untied_head, Stack({Part::kHead}));
    }
    ASSIGN_OR_RETURN(loaded_.final_norm, Norm(Part::kFinalNorm, 0, config_.output_scale));
    if (config_.encoder) {
      ASSIGN_OR_RETURN(loaded_.encoder_norm, Norm(Part::kEncoderNorm, 0));
    }

    Attention attention{.shape = {.query_heads = static_cast<int>(shard_.query_heads.count),
                                  .kv_heads = static_cast<int>(shard_.kv_heads.count),
                                  .head_size = config_.head_size},
                        .query_scale = config_.query_scale,
                        .zero_logit = config_.zero_logit,
                        .norm_epsilon = config_.norm_epsilon};
    if (config_.rotary) {
      ASSIGN_OR_RETURN(attention.rotary_frequencies,
                       Keep(RotaryFrequencies(*config_.rotary, config_.head_size)));
    }
    for (int layer = 0; layer < config_.layers; ++layer) {
      ASSIGN_OR_RETURN(loaded_.layers.emplace_back(), Layer(layer, attention));
    }
    return std::move(loaded_);
  }

 private:
  absl::StatusOr<LayerParameters> Layer(int index, const Attention& common) {
    LayerParameters layer{.attention = common};
    ASSIGN_OR_RETURN(layer.attention_norm, Norm(Part::kAttentionNorm, index));
    ASSIGN_OR_RETURN(layer.qkv, Stack({Part::kQuery, Part::kKey, Part::kValue}, index));
    if (config_.head_norms) {
      ASSIGN_OR_RETURN(layer.attention.query_norm, Norm(Part::kQueryNorm, index));
      ASSIGN_OR_RETURN(layer.attention.key_norm, Norm(Part::kKeyNorm, index));
    }
    if (config_.relative_bias) {
      const int owner = config_.encoder ? config_.FirstOfStack(index) : index;
      ASSIGN_OR_RETURN(const std::vector<float> by_bucket,
                       ReadShare(WeightOf(config_, Part::kRelativeBias, owner)));
      ASSIGN_OR_RETURN(layer.attention.distance_bias, Keep(SelfBias(config_, index, by_bucket)));
    }
    ASSIGN_OR_RETURN(layer.attention_output, Stack({Part::kAttentionOutput}, index));
    if (config_.HasCrossAttention(index)) {
      ASSIGN_OR_RETURN(layer.cross, Cross(index, common));
    }
    ASSIGN_OR_RETURN(layer.feed_forward_norm, Norm(Part::kFeedForwardNorm, index));
    ASSIGN_OR_RETURN(layer.gate_and_up, config_.rectified ? Stack({Part::kRectified}, index)
                                                          : Stack({Part::kGate, Part::kUp}, index));
    ASSIGN_OR_RETURN(layer.down, Stack({Part::kDown}, index));
    return layer;
  }

  absl::StatusOr<std::unique_ptr<CrossParameters>> Cross(int index, const Attention& common) {
    auto cross = std::make_unique<CrossParameters>();
    ASSIGN_OR_RETURN(cross->norm, Norm(Part::kCrossNorm, index));
    ASSIGN_OR_RETURN(cross->query, Stack({Part::kCrossQuery}, index));
    ASSIGN_OR_RETURN(cross->key_and_value, Stack({Part::kCrossKey, Part::kCrossValue}, index));
    cross->attention = common;
    ASSIGN_OR_RETURN(cross->attention.distance_bias, Keep(CrossBias(config_)));
    ASSIGN_OR_RETURN(cross->output, Stack({Part::kCrossOutput}, index));
    return cross;
  }

  // One matrix of this rank's blocks of `parts`, each below the one before.
  absl::StatusOr<std::unique_ptr<Matrix>> Stack(const std::vector<Part>& parts, int layer = 0) {
    MatrixSource source{.gated = parts.front() == Part::kGate};
    std::vector<std::pair<TensorSpec, Block>> pieces;
    for (const Part part : parts) {
      const TensorSpec tensor = WeightOf(config_, part, layer);
      const Block block = BlockOf(config_, shard_, tensor);
      pieces.emplace_back(tensor, block);
      source.outputs += block.rows.count;
      source.inputs = block.columns.count;
      if (HasBias(config_, part)) {
        ASSIGN_OR_RETURN(const std::vector<float> bias, ReadShare(BiasOf(tensor)));
        source.bias.insert(source.bias.end(), bias.begin(), bias.end());
      }
    }

    std::mutex mutex;
    absl::Status first_failure;
    source.read = [&](int64_t first, int64_t count, float* values) {
      for (const auto& [tensor, block] : pieces) {
        const int64_t begin = std::max<int64_t>(first, 0);
        const int64_t rows = std::min(first + count, block.rows.count) - begin;
        if (rows > 0) {
          const absl::Status status =
              weights_.Read(tensor, {block.rows.first + begin, rows}, block.columns, values);
          if (!status.ok()) {
            std::fill_n(values, rows * source.inputs, 0.0F);
            const std::scoped_lock lock(mutex);
            first_failure.Update(status);
          }
          values += rows * source.inputs;
        }
        first -= block.rows.count;
      }
    };
    if (parts.front() == Part::kRectified) source = AsGate(source);
    absl::StatusOr<std::unique_ptr<Matrix>> matrix = backend_.LoadMatrix(source);
    RETURN_IF_ERROR(first_failure);
    return matrix;
  }

  absl::StatusOr<const Vector*> Norm(Part part, int layer, float scale = 1) {
    ASSIGN_OR_RETURN(std::vector<float> values, ReadShare(WeightOf(config_, part, layer)));
    for (float& value : values) value *= scale;
    return Keep(values);
  }

  absl::StatusOr<std::vector<float>> ReadShare(const TensorSpec& tensor) const {
    const Block block = BlockOf(config_, shard_, tensor);
    std::vector<float> values(block.rows.count * block.columns.count);
    if (values.empty()) return values;
    RETURN_IF_ERROR(weights_.Read(tensor, block.rows, block.columns, values.data()));
    return values;
  }

  absl::StatusOr<const Vector*> Keep(std::span<const float> values) {
    ASSIGN_OR_RETURN(loaded_.vectors.emplace_back(), backend_.LoadVector(values));
    return loaded_.vectors.back().get();
  }

  const ModelConfig& config_;
  const Shard& shard_;
  const WeightSource& weights_;
  Backend& backend_;
  Parameters loaded_;
};

}  // namespace

absl::StatusOr<Parameters> LoadParameters(const ModelConfig& config, const Shard& shard,
                                          const WeightSource& weights, Backend& backend) {
  return Loader(config, shard, weights, backend).Load();
}

}  // namespace repartee
