#include "src/toolset/retrieval/line_reader.h"

#include <cerrno>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace repartee::retrieval {

LineReader::LineReader(const std::filesystem::path& path) : file_(path, std::ios::binary) {
  if (!file_) status_ = absl::ErrnoToStatus(errno, "cannot read the file");
}

bool LineReader::Next(std::string& line) {
  line.clear();
  if (!status_.ok()) return false;
  if (file_.peek() == EOF) {
    if (file_.bad()) status_ = absl::ErrnoToStatus(errno, "cannot read the file");
    return false;
  }
  ++line_number_;
  for (char c = 0; file_.get(c);) {
    ++bytes_read_;
    if (c == '\r' && file_.peek() == '\n') continue;
    if (c == '\r' || c == '\n') break;
    if (c == '\0') {
      status_ = absl::InvalidArgumentError("found a NUL byte; save the file as UTF-8 text");
    } else if (line.size() == kMaxLineBytes) {
      status_ =
          absl::OutOfRangeError(absl::StrCat("the line is over ", kMaxLineBytes >> 20, " MiB"));
    }
    if (!status_.ok()) return false;
    line += c;
  }
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
  return true;
}

}  // namespace repartee::retrieval
