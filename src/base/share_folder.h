#pragma once

#include <filesystem>

namespace repartee {

// share/repartee, beside the running program's `bin` folder.
inline std::filesystem::path ShareFolder() {
  std::error_code ignored;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", ignored);
  return program.parent_path().parent_path() / "share/repartee";
}

}  // namespace repartee
