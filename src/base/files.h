#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace repartee {

// Returns a whole file's bytes. An error names the path and the cause.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path);

// False also for a dangling link, and for a path that cannot be examined.
bool Exists(const std::filesystem::path& path);

// The project's `configs` folder: REPARTEE_CONFIGS if that is set, else share/repartee/configs
// beside the running program's `bin` folder.
std::filesystem::path ConfigsFolder();

}  // namespace repartee
