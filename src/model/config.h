// The shape and arithmetic of a transformer. A family is a choice of these values.
#pragma once

#include <optional>
#include <string>

#include "kernels/common/step.h"
#include "src/base/token.h"

namespace repartee {

// Rotary positions over the whole head, with channel i paired to channel i + head_size / 2.
struct Rotary {
  enum class Scaling { kNone, kLinear, kLlama3 };

  double theta = 10000;
  Scaling scaling = Scaling::kNone;
  double factor = 1;
  // For kLlama3 only.
  double low_frequency_factor = 1;
  double high_frequency_factor = 4;
  int original_window = 0;
};

// T5's learned bias by head and bucketed distance.
struct RelativeBias {
  int buckets = 32;
  int max_distance = 128;
};

// Makes the first layers T5's encoder. The others are its decoder, and also attend to its output.
// The layers of each stack share the first one's relative bias.
struct Encoder {
  int layers = 0;
  Token start = 0;  // The decoder's first input.
  Token end = 1;    // Ends a source, and an output.
};

struct ModelConfig {
  std::string family;  // The `model_type` of config.json.

  int layers = 0;  // An encoder's included.
  int width = 0;
  int query_heads = 0;
  int kv_heads = 0;
  int head_size = 0;
  int feed_forward = 0;  // Of the gate, and again of what it scales.
  int vocabulary = 0;    // Rows of the embedding, padding included.
  int window = 0;        // Positions run from 0 to window - 1.

  GateActivation activation = GateActivation::kSilu;
  bool rectified = false;  // The feed-forward has a ReLU in place of the gate.
  float norm_epsilon = 1e-6F;
  float query_scale = 1;
  float output_scale = 1;  // Multiplies the final hidden state.
  std::optional<Rotary> rotary;
  std::optional<RelativeBias> relative_bias;
  std::optional<Encoder> encoder;
  bool zero_logit = false;  // Each attention softmax also has a logit of 0 with no value.
  bool head_norms = false;  // Each query and key head is RMS-normalised.
  bool tied = false;        // The embedding is also the output head.
  bool qkv_bias = false;
  bool attention_output_bias = false;
  bool feed_forward_bias = false;

  int encoder_layers() const { return encoder ? encoder->layers : 0; }
  bool IsEncoding(int layer) const { return layer < encoder_layers(); }
  bool HasCrossAttention(int layer) const { return encoder && !IsEncoding(layer); }
  int FirstOfStack(int layer) const { return IsEncoding(layer) ? 0 : encoder_layers(); }
};

}  // namespace repartee
