#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace repartee {

struct IndexProgress {
  std::filesystem::path file;  // The one being read.
  int64_t bytes_read = 0;      // Over all files, like the two below.
  int64_t bytes_total = 0;
  int64_t passages = 0;
};

struct IndexSummary {
  int64_t files_read = 0;       // New or changed.
  int64_t files_unchanged = 0;  // Their passages were kept.
  int64_t files_removed = 0;    // Indexed before, and now gone from a folder among the sources.
  int64_t passages_added = 0;
  int64_t passages_total = 0;                  // In the index now.
  std::vector<std::filesystem::path> skipped;  // Files in folders, of kinds that are not read.
};

// Creates the retrieval index `output` from files and folders, or updates it. A changed file
// replaces its old passages. The update is all or nothing: after an error or a kill, the index
// holds what it held before. An existing `output` that is not an index is refused.
//
// `on_progress` runs on the calling thread, after each file and about once a megabyte.
absl::StatusOr<IndexSummary> BuildIndex(
    std::span<const std::filesystem::path> sources, const std::filesystem::path& output,
    const std::function<void(const IndexProgress&)>& on_progress = nullptr);

// An index in memory of the `parts` of `folder` that exist, cited by their paths within it. Empty
// if they hold no text.
absl::StatusOr<std::string> BuildIndexImage(const std::filesystem::path& folder,
                                            const std::vector<std::string>& parts);

}  // namespace repartee
