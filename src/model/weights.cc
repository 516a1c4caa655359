#include "src/model/weights.h"

namespace repartee {

TensorSpec WeightOf(const ModelConfig& config, Part part, int layer) {
  const auto shaped = [&](int64_t rows, int64_t columns) {
    return TensorSpec{.part = part, .layer = layer, .rows = rows, .columns = columns};
  };
  const int query_width = config.query_heads * config.head_size;
  switch (part) {
    case Part::kEmbedding:
    case Part::kHead:
      return shaped(config.vocabulary, config.width);
    case Part::kFinalNorm:
    case Part::kAttentionNorm:
    case Part::kFeedForwardNorm:
    case Part::kEncoderNorm:
    case Part::kCrossNorm:
      return shaped(1, config.width);
    case Part::kQuery:
    case Part::kCrossQuery:
      return shaped(query_width, config.width);
    case Part::kKey:
    case Part::kValue:
    case Part::kCrossKey:
    case Part::kCrossValue:
      return shaped(config.kv_heads * config.head_size, config.width);
    case Part::kQueryNorm:
    case Part::kKeyNorm:
      return shaped(1, config.head_size);
    case Part::kRelativeBias:
      return shaped(config.relative_bias ? config.relative_bias->buckets : 0, config.query_heads);
    case Part::kAttentionOutput:
    case Part::kCrossOutput:
      return shaped(config.width, query_width);
    case Part::kGate:
    case Part::kUp:
    case Part::kRectified:
      return shaped(config.feed_forward, config.width);
    case Part::kDown:
      return shaped(config.width, config.feed_forward);
  }
  return {};
}

bool HasBias(const ModelConfig& config, Part part) {
  switch (part) {
    case Part::kQuery:
    case Part::kKey:
    case Part::kValue:
      return config.qkv_bias;
    case Part::kAttentionOutput:
      return config.attention_output_bias;
    case Part::kGate:
    case Part::kUp:
    case Part::kDown:
      return config.feed_forward_bias;
    default:
      return false;
  }
}

TensorSpec BiasOf(const TensorSpec& matrix) {
  return {.part = matrix.part,
          .layer = matrix.layer,
          .is_bias = true,
          .rows = 1,
          .columns = matrix.rows};
}

bool IsMatrix(const TensorSpec& tensor) {
  switch (tensor.part) {
    case Part::kFinalNorm:
    case Part::kAttentionNorm:
    case Part::kQueryNorm:
    case Part::kKeyNorm:
    case Part::kRelativeBias:
    case Part::kFeedForwardNorm:
    case Part::kEncoderNorm:
    case Part::kCrossNorm:
      return false;
    default:
      return !tensor.is_bias;
  }
}

std::vector<TensorSpec> Manifest(const ModelConfig& config) {
  std::vector<TensorSpec> tensors;
  const auto add = [&](std::initializer_list<Part> parts, int layer) {
    for (const Part part : parts) {
      tensors.push_back(WeightOf(config, part, layer));
      if (HasBias(config, part)) tensors.push_back(BiasOf(tensors.back()));
    }
  };
  add({Part::kEmbedding, Part::kFinalNorm}, 0);
  if (!config.tied) add({Part::kHead}, 0);
  if (config.encoder) add({Part::kEncoderNorm}, 0);
  for (int layer = 0; layer < config.layers; ++layer) {
    add({Part::kAttentionNorm, Part::kQuery, Part::kKey, Part::kValue, Part::kAttentionOutput,
         Part::kFeedForwardNorm},
        layer);
    if (config.rectified) {
      add({Part::kRectified, Part::kDown}, layer);
    } else {
      add({Part::kGate, Part::kUp, Part::kDown}, layer);
    }
    if (config.head_norms) add({Part::kQueryNorm, Part::kKeyNorm}, layer);
    if (config.relative_bias && (!config.encoder || layer == config.FirstOfStack(layer))) {
      add({Part::kRelativeBias}, layer);
    }
    if (config.HasCrossAttention(layer)) {
      add({Part::kCrossNorm, Part::kCrossQuery, Part::kCrossKey, Part::kCrossValue,
           Part::kCrossOutput},
          layer);
    }
  }
  return tensors;
}

int64_t ParameterCount(const ModelConfig& config) {
  int64_t count = 0;
  for (const TensorSpec& tensor : Manifest(config)) count += tensor.rows * tensor.columns;
  return count;
}

}  // namespace repartee
