#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "src/rows/csv_reader.h"
#include "src/rows/input_file.h"
#include "src/rows/line_reader.h"

namespace repartee {

// One row of a file, whatever its format.
struct Record {
  int64_t line = 0;
  int64_t number = 0;  // Counts rows from 1, bad ones too.
  // An object with keys as FieldName gives them, and no nulls. Its text is valid UTF-8.
  absl::StatusOr<nlohmann::json> fields;
  bool from_table = false;  // Every value is a string, which may spell something else.
};

// Reads JSON Lines or CSV a row at a time, in bounded memory. A bad row is a record with an error,
// and does not end the file.
class RecordReader {
 public:
  // `input` must outlive the reader. `known_columns` tell a table's header from a title above it.
  static absl::StatusOr<std::unique_ptr<RecordReader>> Open(
      const InputFile& input, const std::vector<std::string>& known_columns);

  // Unset at the end of the file, and after a failure.
  std::optional<Record> Next();
  absl::Status status() const;
  int64_t bytes_read() const { return lines_.bytes_read(); }

 private:
  explicit RecordReader(const InputFile& input) : input_(input), lines_(input.path()) {}

  std::optional<Record> NextLine();

  const InputFile& input_;
  LineReader lines_;
  std::optional<CsvReader> table_;
  int64_t count_ = 0;
};

// The field of an object, or null.
const nlohmann::json* FindField(const nlohmann::json& fields, const std::string& name);
// Whether a field is missing, or is an empty string, list or object.
bool IsBlank(const nlohmann::json* field);

// `object` with the keys and values that Record::fields promises.
absl::StatusOr<nlohmann::json> FieldsOf(nlohmann::json object);

}  // namespace repartee
