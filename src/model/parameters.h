// One rank's weights, as a back end holds them.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "src/backend/backend.h"
#include "src/model/shard.h"
#include "src/model/weights.h"

namespace repartee {

// A decoder layer's attention to the encoder's output.
struct CrossParameters {
  const Vector* norm = nullptr;
  std::unique_ptr<Matrix> query;
  std::unique_ptr<Matrix> key_and_value;
  Attention attention;
  std::unique_ptr<Matrix> output;
};

struct LayerParameters {
  const Vector* attention_norm = nullptr;
  std::unique_ptr<Matrix> qkv;
  Attention attention;
  std::unique_ptr<Matrix> attention_output;
  std::unique_ptr<CrossParameters> cross;  // Null in other layers.
  const Vector* feed_forward_norm = nullptr;
  std::unique_ptr<Matrix> gate_and_up;
  std::unique_ptr<Matrix> down;
};

struct Parameters {
  std::unique_ptr<Matrix> embedding;
  std::vector<LayerParameters> layers;
  const Vector* final_norm = nullptr;  // Times the config's output_scale.
  const Vector* encoder_norm = nullptr;
  std::unique_ptr<Matrix> untied_head;
  std::vector<std::unique_ptr<Vector>> vectors;  // Owns every vector pointed to above.

  const Matrix& head() const { return untied_head ? *untied_head : *embedding; }
};

absl::StatusOr<Parameters> LoadParameters(const ModelConfig& config, const Shard& shard,
                                          const WeightSource& weights, Backend& backend);

}  // namespace repartee
