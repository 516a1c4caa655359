#include "src/rows/line_reader.h"

#include <cerrno>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"

namespace repartee {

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
  for (char c = 0; NextInLine(c);) {
    if (c == '\0') {
      status_ = absl::InvalidArgumentError("found a NUL byte; save the file as UTF-8 text");
    } else if (line.size() == kMaxLineBytes) {
      status_ =
          absl::OutOfRangeError(absl::StrCat("the line is over ", kMaxLineBytes >> 20, " MiB"));
    }
    refused_ = !status_.ok();
    if (refused_) return false;
    line += c;
  }
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
  return true;
}

bool LineReader::SkipRefusedLine() {
  if (!std::exchange(refused_, false)) return false;
  for (char c = 0; NextInLine(c);) continue;
  status_ = absl::OkStatus();
  return true;
}

bool LineReader::NextInLine(char& c) {
  if (!file_.get(c)) return false;
  ++bytes_read_;
  if (c == '\r' && file_.peek() == '\n') return NextInLine(c);
  return c != '\r' && c != '\n';
}

}  // namespace repartee
