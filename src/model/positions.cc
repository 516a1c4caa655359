#include "src/model/positions.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace repartee {
namespace {

// The share of a frequency that scaling leaves alone.
double UnscaledShare(const Rotary& rotary, double frequency) {
  if (rotary.scaling != Rotary::Scaling::kLlama3) {
    return rotary.scaling == Rotary::Scaling::kNone ? 1 : 0;
  }
  const double turns = rotary.original_window * frequency / (2 * std::numbers::pi);
  return std::clamp((turns - rotary.low_frequency_factor) /
                        (rotary.high_frequency_factor - rotary.low_frequency_factor),
                    0.0, 1.0);
}

// Leaves a key no weight. It is finite, so that a span of hidden keys still has a softmax.
constexpr float kHidden = -1e9F;

template <typename Entry>
std::vector<float> Table(int heads, int distances, const Entry& entry) {
  std::vector<float> table;
  for (int head = 0; head < heads; ++head) {
    for (int distance = 0; distance < distances; ++distance) table.push_back(entry(head, distance));
  }
  return table;
}

// Half of an encoder's buckets are for later keys, whose distance is negative.
int TwoWayBucketOf(const RelativeBias& bias, int distance) {
  const RelativeBias half = {bias.buckets / 2, bias.max_distance};
  return distance >= 0 ? BucketOf(half, distance) : half.buckets + BucketOf(half, -distance);
}

}  // namespace

std::vector<float> RotaryFrequencies(const Rotary& rotary, int head_size) {
  std::vector<float> frequencies(head_size / 2);
  for (int i = 0; i < head_size / 2; ++i) {
    // In float32, as in training: a late position magnifies the last bit.
    const float plain = 1 / std::pow(static_cast<float>(rotary.theta), 2.0F * i / head_size);
    frequencies[i] = std::lerp(plain / rotary.factor, double{plain}, UnscaledShare(rotary, plain));
  }
  return frequencies;
}

int BucketOf(const RelativeBias& bias, int distance) {
  const int exact = bias.buckets / 2;
  if (distance < exact) return distance;
  const double progress =
      std::log(1.0 * distance / exact) / std::log(1.0 * bias.max_distance / exact);
  // The nudge keeps a distance that lies exactly on a boundary from being rounded below it.
  const int bucket = exact + static_cast<int>(progress * (bias.buckets - exact) + 1e-9);
  return std::min(bucket, bias.buckets - 1);
}

std::vector<float> BiasByDistance(const RelativeBias& bias, std::span<const float> by_bucket) {
  const int heads = by_bucket.size() / bias.buckets;
  return Table(heads, bias.max_distance + 1, [&](int head, int distance) {
    return by_bucket[BucketOf(bias, distance) * heads + head];
  });
}

std::vector<float> SelfBias(const ModelConfig& config, int layer,
                            std::span<const float> by_bucket) {
  const RelativeBias bias = config.relative_bias.value_or(RelativeBias());
  if (!config.encoder) return BiasByDistance(bias, by_bucket);
  const int heads = config.query_heads;
  if (config.IsEncoding(layer)) {
    return Table(heads, EncoderPosition(config, config.window), [&](int head, int distance) {
      return by_bucket[TwoWayBucketOf(bias, distance - EncoderPosition(config, 0)) * heads + head];
    });
  }
  // No key is as far as the last entry. It is small because kernels subtract it from the others.
  const int last = DecoderPosition(config, config.window);
  return Table(heads, last + 1, [&](int head, int distance) {
    if (distance < config.window) return by_bucket[BucketOf(bias, distance) * heads + head];
    return distance < last ? kHidden : 0;
  });
}

std::vector<float> CrossBias(const ModelConfig& config) {
  return Table(config.query_heads, config.window + 1,
               [&](int, int distance) { return distance < config.window ? kHidden : 0; });
}

}  // namespace repartee
