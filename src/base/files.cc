#include "src/base/files.h"

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "src/base/share_folder.h"

namespace repartee {

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path) {
  const std::string failure = absl::StrCat("cannot read ", path.string());
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) return absl::ErrnoToStatus(EISDIR, failure);
  std::ifstream file(path, std::ios::binary);
  if (!file) return absl::ErrnoToStatus(errno, failure);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

bool Exists(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

std::filesystem::path ConfigsFolder() {
  if (const char* folder = std::getenv("REPARTEE_CONFIGS")) return folder;
  return ShareFolder() / "configs";
}

}  // namespace repartee
