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
  const size_t heads = by_bucket.size() / bias.buckets;
  const int distances = bias.max_distance + 1;
  std::vector<float> table(heads * distances);
  for (int distance = 0; distance < distances; ++distance) {
    const int bucket = BucketOf(bias, distance);
    for (size_t head = 0; head < heads; ++head) {
      table[head * distances + distance] = by_bucket[bucket * heads + head];
    }
  }
  return table;
}

}  // namespace repartee
