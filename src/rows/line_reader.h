#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>

#include "absl/status/status.h"

namespace repartee {

// Reads a text file a line at a time, in bounded memory. Lines end in LF, CRLF or CR.
class LineReader {
 public:
  static constexpr size_t kMaxLineBytes = 16 << 20;

  explicit LineReader(const std::filesystem::path& path);

  // False at the end of the file, and after a failure.
  bool Next(std::string& line);

  // After a line was refused for its length or a NUL byte, lets reading go on at the next one.
  // False after any other failure.
  bool SkipRefusedLine();

  const absl::Status& status() const { return status_; }
  int64_t line_number() const { return line_number_; }  // Of the last line read or refused.
  int64_t bytes_read() const { return bytes_read_; }

 private:
  bool NextInLine(char& c);

  std::ifstream file_;
  absl::Status status_;
  bool refused_ = false;
  int64_t line_number_ = 0;
  int64_t bytes_read_ = 0;
};

}  // namespace repartee
