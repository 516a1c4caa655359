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

}  // namespace repartee
