// The layout of an index file: an SQLite database, marked with an application id and a version.
#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "src/toolset/retrieval/database.h"

namespace repartee::retrieval {

inline constexpr int kIndexVersion = 1;

// Lays out the tables in an empty database.
absl::Status CreateTables(Database& database);

// Opens an index to read. An error names `path`, and says if it is no index or of another version.
absl::StatusOr<Database> OpenIndex(const std::filesystem::path& path);

}  // namespace repartee::retrieval
