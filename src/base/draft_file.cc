#include "src/base/draft_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>

#include "src/base/status.h"

namespace repartee {
namespace {

absl::Status CannotWrite(int error, const std::filesystem::path& target) {
  return absl::ErrnoToStatus(error, "cannot write " + target.string());
}

bool Names(const std::filesystem::path& path, int descriptor) {
  struct stat named {};
  struct stat opened {};
  return stat(path.c_str(), &named) == 0 && fstat(descriptor, &opened) == 0 &&
         named.st_ino == opened.st_ino;
}

}  // namespace

DraftFile::DraftFile(const std::filesystem::path& target)
    : target_(target),
      path_(target.parent_path() / ("." + target.filename().string() + ".draft")) {}

absl::StatusOr<std::unique_ptr<DraftFile>> DraftFile::Create(const std::filesystem::path& target) {
  std::unique_ptr<DraftFile> draft(new DraftFile(target));
  const int descriptor =
      open(draft->path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
  if (descriptor < 0) return CannotWrite(errno, target);
  draft->descriptor_ = descriptor;
  const bool locked = flock(descriptor, LOCK_EX | LOCK_NB) == 0;
  if (!locked && errno != EWOULDBLOCK) return CannotWrite(errno, target);
  // The other process may have published this very file between the open and the lock.
  if (!locked || !Names(draft->path_, descriptor)) {
    return absl::UnavailableError("another process is updating " + target.string());
  }
  draft->owned_ = true;
  if (ftruncate(descriptor, 0) != 0) return CannotWrite(errno, target);
  return draft;
}

DraftFile::~DraftFile() {
  if (owned_) unlink(path_.c_str());
  if (descriptor_ >= 0) close(descriptor_);
}

absl::Status DraftFile::CopyTarget() {
  std::error_code error;
  copy_file(target_, path_, std::filesystem::copy_options::overwrite_existing, error);
  return CannotWrite(error.value(), target_);
}

absl::Status DraftFile::Publish() {
  if (fsync(descriptor_) != 0 || rename(path_.c_str(), target_.c_str()) != 0) {
    return CannotWrite(errno, target_);
  }
  owned_ = false;
  return absl::OkStatus();
}

absl::Status ReplaceFile(const std::filesystem::path& target, const std::string& bytes) {
  ASSIGN_OR_RETURN(const std::unique_ptr<DraftFile> draft, DraftFile::Create(target));
  if (!(std::ofstream(draft->path(), std::ios::binary) << bytes << std::flush)) {
    return CannotWrite(errno, target);
  }
  return draft->Publish();
}

}  // namespace repartee
