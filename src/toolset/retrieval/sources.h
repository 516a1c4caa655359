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
  Reading reading;
  Reader reader;
  int64_t bytes = 0;
  int64_t fingerprint = 0;  // Changes with the contents.
};

struct Sources {
  std::map<std::filesystem::path, SourceFile> files;  // By absolute path.
  std::vector<std::filesystem::path> folders;         // Absolute.
  std::vector<std::filesystem::path> skipped;
};

// Lists the files named and those under the folders named, leaving out hidden ones and `output`.
// A named file of an unknown kind is an error. One found in a folder is skipped, as are a table
// without text, a link to a folder, and the folder of parts beside a saved web page.
absl::StatusOr<Sources> FindSources(std::span<const std::filesystem::path> names,
                                    const std::filesystem::path& output);

}  // namespace repartee::retrieval
