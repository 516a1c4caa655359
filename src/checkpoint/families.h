// What each family of checkpoints calls its config fields and its tensors.
#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "src/checkpoint/checkpoint.h"

namespace repartee {

enum class Stacks { kDecoder, kEncoderAndDecoder };

// Fills `config` and `tuning` from a config.json. A field that is not implemented is an error, and
// so is a family with other `stacks`.
absl::StatusOr<Checkpoint> ReadConfig(const std::filesystem::path& path,
                                      Stacks stacks = Stacks::kDecoder);

// The tensor's name in a checkpoint of `config`'s family.
std::string TensorName(const ModelConfig& config, const TensorSpec& tensor);

}  // namespace repartee
