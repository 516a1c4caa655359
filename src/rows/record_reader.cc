#include "src/rows/record_reader.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "src/base/status.h"
#include "src/text/utf8.h"

namespace repartee {
namespace {

using Json = nlohmann::json;

// Far above any real row, and low enough that copying a value cannot exhaust the stack.
constexpr int kMaxDepth = 64;

absl::Status NotUtf8() {
  return absl::InvalidArgumentError("the row is not valid UTF-8; save the file as UTF-8 text");
}

bool IsDeeperThan(const Json& value, int depth) {
  if (!value.is_structured()) return false;
  return depth == 0 || std::any_of(value.begin(), value.end(),
                                   [&](const Json& part) { return IsDeeperThan(part, depth - 1); });
}

absl::StatusOr<Json> ParseLine(const std::string& line) {
  if (!IsValidUtf8(line)) return NotUtf8();
  Json value;
  try {
    value = Json::parse(line);
  } catch (const Json::parse_error& error) {
    return absl::InvalidArgumentError(absl::StrCat("not valid JSON at byte ", error.byte,
                                                   "; each line must hold one whole object"));
  } catch (const Json::out_of_range&) {
    return absl::InvalidArgumentError("a number is too large");
  }
  if (!value.is_object()) return absl::InvalidArgumentError("each line must hold one JSON object");
  if (IsDeeperThan(value, kMaxDepth))
    return absl::InvalidArgumentError("the row is nested too deeply");
  return FieldsOf(std::move(value));
}

std::optional<Record> NextOfTable(CsvReader& table) {
  std::optional<CsvReader::Row> row = table.Next();
  if (!row) return std::nullopt;
  if (!row->cells.ok()) return Record{.line = row->line, .fields = row->cells.status()};
  Json fields = Json::object();
  for (size_t i = 0; i < row->cells->size(); ++i) {
    std::string& cell = (*row->cells)[i];
    if (!IsValidUtf8(cell)) return Record{.line = row->line, .fields = NotUtf8()};
    fields[RepairUtf8(table.columns()[i])] = std::move(cell);
  }
  return Record{.line = row->line, .fields = std::move(fields), .from_table = true};
}

// Goes by the name's ending, or else by how the file starts.
absl::StatusOr<bool> IsTable(const InputFile& input) {
  LineReader lines(input.path());
  std::string line;
  while (lines.Next(line) && TrimLeadingSpace(line).empty()) continue;
  if (absl::IsInvalidArgument(lines.status())) {
    return absl::InvalidArgumentError(
        "this is not UTF-8 text; save it as that, or if it is compressed, unpack it into a pipe");
  }
  if (lines.SkipRefusedLine()) return false;
  RETURN_IF_ERROR(lines.status());
  std::erase_if(line, [](char c) { return c == ' ' || c == '\t'; });
  if (line.empty()) return false;
  if (line == "[" || line.starts_with("[{")) {
    return absl::InvalidArgumentError(
        "this is one JSON array, and each line must hold one object; `jq -c '.[]'` converts it");
  }
  const std::string ending = FieldName(input.path().extension().string());
  if (ending == ".jsonl" || ending == ".ndjson" || ending == ".json") return false;
  if (ending == ".csv" || ending == ".tsv") return true;
  // The first line of JSON Lines may be a bad row.
  while (!line.starts_with('{') && lines.line_number() < 3 && lines.Next(line)) continue;
  return !line.starts_with('{');
}

}  // namespace

const Json* FindField(const Json& fields, const std::string& name) {
  const auto field = fields.find(name);
  return field == fields.end() ? nullptr : &*field;
}

bool IsBlank(const Json* field) {
  if (field == nullptr) return true;
  return field->is_string() ? field->get_ref<const std::string&>().empty() : field->empty();
}

absl::StatusOr<Json> FieldsOf(Json object) {
  Json fields = Json::object();
  for (auto& [key, value] : object.get_ref<Json::object_t&>()) {
    if (value.is_null()) continue;
    const std::string name = FieldName(key);
    if (!fields.emplace(name, std::move(value)).second) {
      return absl::InvalidArgumentError('"' + name + "\" is given twice");
    }
  }
  return fields;
}

absl::StatusOr<std::unique_ptr<RecordReader>> RecordReader::Open(
    const InputFile& input, const std::vector<std::string>& known_columns) {
  const absl::StatusOr<bool> is_table = IsTable(input);
  RETURN_IF_ERROR(Annotate(input.name(), is_table.status()));
  std::unique_ptr<RecordReader> reader(new RecordReader(input));
  if (*is_table) {
    CsvReader& table = reader->table_.emplace(reader->lines_);
    RETURN_IF_ERROR(Annotate(input.name(), table.FindHeader(known_columns)));
  }
  return reader;
}

std::optional<Record> RecordReader::Next() {
  std::optional<Record> record = table_ ? NextOfTable(*table_) : NextLine();
  if (record) record->number = ++count_;
  return record;
}

absl::Status RecordReader::status() const { return Annotate(input_.name(), lines_.status()); }

std::optional<Record> RecordReader::NextLine() {
  for (std::string line; lines_.Next(line);) {
    if (TrimLeadingSpace(line).empty()) continue;
    return Record{.line = lines_.line_number(), .fields = ParseLine(line)};
  }
  const absl::Status refusal = lines_.status();
  if (!lines_.SkipRefusedLine()) return std::nullopt;
  return Record{.line = lines_.line_number(), .fields = refusal};
}

}  // namespace repartee
