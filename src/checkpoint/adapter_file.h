// An adapter as a safetensors file. docs/adapters.md gives the format.
#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "src/checkpoint/checkpoint.h"
#include "src/model/adapter.h"

namespace repartee {

// The file in `folder` that was trained on `base`, or an empty path if there is none. Two such
// files are an error, and so is one that cannot be read, since it may be the one.
absl::StatusOr<std::filesystem::path> FindAdapter(const std::filesystem::path& folder,
                                                  const Checkpoint& base,
                                                  const WeightSource& weights);

// Checks the version, then that the file was trained on `base`, then every tensor's name, shape and
// values. An error names the file and the cause. With null `weights`, only shapes vouch for `base`.
absl::StatusOr<Adapter> ReadAdapter(const std::filesystem::path& file, const Checkpoint& base,
                                    const WeightSource* weights);

}  // namespace repartee
