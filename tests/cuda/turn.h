// One small turn with every kind of work in it, for comparing runtimes.
#pragma once

#include <filesystem>
#include <string>

#include "src/runtime/runtime.h"

namespace repartee {

// A folder of tests/fixtures/models. The environment's REPARTEE_SOURCE_DIR says where the sources
// are on a host that did not build them.
std::filesystem::path FixtureFolder(const std::string& name);

// A fixture with a small cache, and steps so short that the prompt takes several.
RuntimeOptions SmallRuntime(const std::string& fixture, Device device, WeightFormat weights);

// The same, with the fixture's adapter.
RuntimeOptions WithAdapter(RuntimeOptions options);

// How far a fixture's logits and log-probabilities may be from those of float32.
float ToleranceOf(WeightFormat weights);

// Samples and scores a turn on `tested`, then has `trusted` score the same branches. Returns the
// largest difference between their log-probabilities, of the branches' tokens and of the labels.
// Where there is an adapter, it does the scoring.
absl::StatusOr<float> TurnDifference(Runtime& tested, Runtime& trusted);

}  // namespace repartee
