#include "src/rows/input_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "absl/strings/str_cat.h"

namespace repartee {
namespace {

namespace fs = std::filesystem;

// Unlike tmpfile, it heeds TMPDIR.
FILE* NamelessFile() {
  std::error_code ignored;
  std::string name = fs::temp_directory_path(ignored) / "repartee-XXXXXX";
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) return nullptr;
  unlink(name.c_str());
  return fdopen(descriptor, "w");
}

}  // namespace

absl::StatusOr<InputFile> InputFile::Open(const fs::path& name) {
  InputFile input;
  input.path_ = name == "-" ? "/dev/stdin" : name;
  input.name_ = name == "-" ? "standard input" : name.string();
  std::error_code ignored;
  if (fs::is_regular_file(input.path_, ignored)) return input;

  const std::unique_ptr<FILE, int (*)(FILE*)> source(
      name == "-" ? fdopen(dup(STDIN_FILENO), "r") : std::fopen(name.c_str(), "re"), std::fclose);
  if (!source) return absl::ErrnoToStatus(errno, "cannot read " + input.name_);
  const std::string cannot_copy = "cannot copy " + input.name_ + " to the temporary folder";
  input.copy_.reset(NamelessFile());
  FILE* copy = input.copy_.get();
  if (copy == nullptr) return absl::ErrnoToStatus(errno, cannot_copy);
  char block[1 << 16];
  while (const size_t size = std::fread(block, 1, sizeof block, source.get())) {
    if (std::fwrite(block, 1, size, copy) != size) return absl::ErrnoToStatus(errno, cannot_copy);
  }
  if (std::ferror(source.get()) != 0)
    return absl::ErrnoToStatus(errno, "cannot read " + input.name_);
  if (std::fflush(copy) != 0) return absl::ErrnoToStatus(errno, cannot_copy);
  input.path_ = absl::StrCat("/proc/self/fd/", fileno(copy));
  return input;
}

absl::Status InputFile::CheckIsNot(const fs::path& output) const {
  std::error_code ignored;
  if (!fs::equivalent(path_, output, ignored)) return absl::OkStatus();
  return absl::InvalidArgumentError(output.string() + " is the input; choose another output");
}

}  // namespace repartee
