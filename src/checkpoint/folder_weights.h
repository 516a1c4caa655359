#pragma once

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "src/model/weights.h"

namespace repartee {

// The weights in a folder's safetensors files. A tensor that is missing, has the wrong shape, or
// has no place in the model is an error that names it.
absl::StatusOr<std::unique_ptr<WeightSource>> OpenFolderWeights(const std::filesystem::path& folder,
                                                                const ModelConfig& config);

}  // namespace repartee
