#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace repartee {

// A file that can be read more than once. A pipe is first copied to a file that has no name, in
// TMPDIR, and which lasts as long as this object.
class InputFile {
 public:
  // "-" is standard input.
  static absl::StatusOr<InputFile> Open(const std::filesystem::path& name);

  const std::filesystem::path& path() const { return path_; }  // To open.
  const std::string& name() const { return name_; }            // For messages.

  // Fails if `output` is this file under any name, since writing there would destroy it.
  absl::Status CheckIsNot(const std::filesystem::path& output) const;

 private:
  InputFile() = default;

  std::filesystem::path path_;
  std::string name_;
  std::unique_ptr<FILE, int (*)(FILE*)> copy_{nullptr, std::fclose};
};

}  // namespace repartee
