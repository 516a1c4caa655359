// The tables through which attention learns where a key lies. They are built once, at load.
#pragma once

#include <span>
#include <vector>

#include "src/model/config.h"

namespace repartee {

// [head_size / 2], in radians a position.
std::vector<float> RotaryFrequencies(const Rotary& rotary, int head_size);

// T5's causal bucket: near distances have their own, and the rest grow logarithmically.
int BucketOf(const RelativeBias& bias, int distance);

// Spreads `by_bucket`, [buckets, heads], into [heads, max_distance + 1].
std::vector<float> BiasByDistance(const RelativeBias& bias, std::span<const float> by_bucket);

// An encoder-decoder runs on causal attention, because a row's position only decides which keys it
// sees and with what bias. Source token i has the key position i. In the encoder its row has the
// position window + i, and so sees the whole source. The decoder's token i, row and key, has the
// position 2 * window + i. Its own keys are then nearer than the window and the source's farther,
// so one cache holds both, and each of its two attentions has a bias that hides the other's keys.
inline int EncoderPosition(const ModelConfig& config, int i) { return config.window + i; }
inline int DecoderPosition(const ModelConfig& config, int i) { return 2 * config.window + i; }

// The table, [heads, distances], of a layer's attention to its own stack.
std::vector<float> SelfBias(const ModelConfig& config, int layer, std::span<const float> by_bucket);
// That of a decoder's attention to the source.
std::vector<float> CrossBias(const ModelConfig& config);

}  // namespace repartee
