// From the value of --model to a config and weights.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "src/checkpoint/tuning.h"
#include "src/model/config.h"
#include "src/model/weights.h"

namespace repartee {

struct Checkpoint {
  std::string name;  // As the user gave it.
  // Holds config.json, the tokenizer's files and the weights. Unset for `random:NAME`, which has
  // no tokenizer.
  std::optional<std::filesystem::path> folder;
  ModelConfig config;
  Tuning tuning;
};

enum class CheckpointFiles { kAll, kWithoutWeights };

// `model` is a folder, `random:NAME` for the shape configs/shapes/NAME.json, or a Hugging Face id.
// An id whose `files` are not all in the Hugging Face cache is fetched with the `hf` client, which
// shows its progress on standard error. Reads no tensor.
absl::StatusOr<Checkpoint> FindCheckpoint(std::string_view model,
                                          CheckpointFiles files = CheckpointFiles::kAll);

// The same for a T5 model. `stop` ends a download.
absl::StatusOr<Checkpoint> FindEncoderDecoder(std::string_view model,
                                              const std::stop_token& stop = {});

// Checks the name, type and shape of every tensor against the config. Values are read on demand.
absl::StatusOr<std::unique_ptr<WeightSource>> OpenWeights(const Checkpoint& checkpoint);

}  // namespace repartee
