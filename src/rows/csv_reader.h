#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "src/rows/line_reader.h"

namespace repartee {

// A column's or a key's name as it is compared: trimmed, and in lower case.
std::string FieldName(std::string_view text);

// Reads a table as spreadsheets save it, in bounded memory. Cells are separated by commas,
// semicolons, tabs or bars, and lines above the header are passed over.
class CsvReader {
 public:
  struct Row {
    int64_t line = 0;  // Where it starts.
    // Trimmed, and no more of them than `columns()`. After an error, reading goes on.
    absl::StatusOr<std::vector<std::string>> cells;
  };

  // `lines` must outlive the reader, and its status tells the end from a failure.
  explicit CsvReader(LineReader& lines) : lines_(lines) {}

  // Call it first. The header is the line near the top with the most of `known_columns`.
  absl::Status FindHeader(const std::vector<std::string>& known_columns);
  const std::vector<std::string>& columns() const { return columns_; }  // As FieldName gives them.

  // Empty rows are passed over.
  std::optional<Row> Next();

 private:
  struct Line {
    int64_t number;
    absl::StatusOr<std::string> text;
  };

  // Whether `ahead_[index]` exists, after reading as far as that takes.
  bool HasLine(size_t index);
  // Reads the row that starts at `ahead_.front()`, and removes its lines.
  absl::StatusOr<std::vector<std::string>> TakeCells();

  LineReader& lines_;
  std::deque<Line> ahead_;
  char separator_ = ',';
  bool fenced_ = false;  // The table is in a Markdown code fence.
  std::vector<std::string> columns_;
};

}  // namespace repartee
