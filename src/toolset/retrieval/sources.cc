#include "src/toolset/retrieval/sources.h"

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "src/base/files.h"
#include "src/base/status.h"

namespace repartee::retrieval {
namespace {

namespace fs = std::filesystem;

absl::Status CannotRead(int error, const fs::path& path) {
  return absl::ErrnoToStatus(error, "cannot read " + path.string());
}

// `url` is relative, so that a citation tells clients nothing about the server's folders.
absl::Status AddFile(const fs::path& path, const fs::path& absolute, const fs::path& url,
                     Sources& sources) {
  SourceFile file{{path, path.stem().string(), url.string()}, FindReader(path)};
  std::ifstream stream(path, std::ios::binary);
  // If another standard library hashes differently, files are only read again.
  size_t hash = 0;
  for (std::string block(1 << 16, '\0'); stream;) {
    const size_t size = stream.read(block.data(), block.size()).gcount();
    hash = hash * 31 + std::hash<std::string_view>()({block.data(), size});
    file.bytes += size;
  }
  if (!stream.eof()) return CannotRead(errno, path);
  file.fingerprint = static_cast<int64_t>(hash);
  sources.files.emplace(absolute, std::move(file));
  return absl::OkStatus();
}

// A browser saves "Page.html" with its frames and advertisements in "Page_files".
bool IsPartOfPage(const fs::path& folder) {
  if (!folder.native().ends_with("_files")) return false;
  const std::string page = folder.native().substr(0, folder.native().rfind('_'));
  return Exists(page + ".html") || Exists(page + ".htm");
}

absl::Status AddFolder(const fs::path& folder, const fs::path& absolute, const fs::path& url,
                       const fs::path& output, Sources& sources) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const fs::path& path = entry->path();
    const fs::path name = path.filename();
    if (name.string().starts_with('.') || absolute / name == output) continue;
    std::error_code dangling;
    if (entry->is_directory(dangling) && !entry->is_symlink(dangling) && !IsPartOfPage(path)) {
      RETURN_IF_ERROR(AddFolder(path, absolute / name, url / name, output, sources));
    } else if (entry->is_regular_file(dangling) && FindReader(path) && !IsTableWithoutText(path)) {
      RETURN_IF_ERROR(AddFile(path, absolute / name, url / name, sources));
    } else {
      sources.skipped.push_back(path);
    }
  }
  return CannotRead(error.value(), folder);
}

}  // namespace

absl::StatusOr<Sources> FindSources(std::span<const fs::path> names, const fs::path& output) {
  Sources sources;
  for (const fs::path& name : names) {
    std::error_code error;
    const fs::path absolute = fs::canonical(name, error);
    if (error) return CannotRead(error.value(), name);
    if (fs::is_directory(absolute, error)) {
      sources.folders.push_back(absolute);
      RETURN_IF_ERROR(AddFolder(name, absolute, "", output, sources));
    } else if (fs::is_regular_file(absolute, error) && FindReader(name)) {
      RETURN_IF_ERROR(AddFile(name, absolute, name.filename(), sources));
    } else {
      return absl::InvalidArgumentError("cannot index " + name.string() +
                                        ": a source is a folder, or a file ending in one of " +
                                        KnownEndings());
    }
  }
  std::ranges::sort(sources.skipped);
  return sources;
}

}  // namespace repartee::retrieval
