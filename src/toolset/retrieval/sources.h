#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "src/toolset/retrieval/readers.h"

namespace repartee::retrieval {

struct SourceFile {
  std::filesystem::path path;  // As the user would name it.
  Reader reader;
  SourceLabels labels;
  int64_t bytes = 0;
  int64_t fingerprint = 0;  // Changes with the contents.
};

struct Sources {
  std::map<std::filesystem::path, SourceFile> files;  // By absolute path.
  std::vector<std::filesystem::path> folders;         // Absolute.
  std::vector<std::filesystem::path> skipped;
};

// Lists the files named and those under the folders named, leaving out hidden ones and `output`.
// A named file of an unknown kind is an error. One found in a folder is skipped, as is a link to
// a folder.
absl::StatusOr<Sources> FindSources(std::span<const std::filesystem::path> names,
                                    const std::filesystem::path& output);

}  // namespace repartee::retrieval
