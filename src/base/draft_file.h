#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace repartee {

// A hidden file beside `target` that replaces it in one step, or not at all. Readers of `target`
// are never blocked and never see half an update. Only one draft of a target exists at a time.
class DraftFile {
 public:
  // The draft starts empty, also where a killed process left one behind.
  static absl::StatusOr<std::unique_ptr<DraftFile>> Create(const std::filesystem::path& target);

  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;
  ~DraftFile();  // Removes a draft that was not published.

  const std::filesystem::path& path() const { return path_; }

  // Copies the target's bytes and permissions into the draft.
  absl::Status CopyTarget();
  absl::Status Publish();

 private:
  explicit DraftFile(const std::filesystem::path& target);

  std::filesystem::path target_;
  std::filesystem::path path_;
  int descriptor_ = -1;
  bool owned_ = false;  // Whether `path_` names this object's file.
};

// Writes a whole file through a draft.
absl::Status ReplaceFile(const std::filesystem::path& target, const std::string& bytes);

}  // namespace repartee
