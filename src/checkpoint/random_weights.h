#pragma once

#include <memory>

#include "src/model/weights.h"

namespace repartee {

// Weights for timing and testing. Each is a function of its place in its tensor, so they are the
// same in every run, however they are sharded. Activations stay near 1, and logits spread by
// about 2.
std::unique_ptr<WeightSource> NewRandomWeights(const ModelConfig& config);

}  // namespace repartee
