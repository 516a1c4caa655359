#include <algorithm>
#include <initializer_list>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "src/base/status.h"
#include "src/rows/record_reader.h"
#include "src/toolset/retrieval/readers.h"

namespace repartee::retrieval {
namespace {

using Json = nlohmann::json;
using Names = std::initializer_list<const char*>;

// With the names that help desks and site exports use.
constexpr Names kId = {"id"};
constexpr Names kTitle = {"title", "question"};
constexpr Names kUrl = {"url", "link"};
constexpr Names kText = {"text", "content", "body", "answer"};

// Those of the fields `names` that are not empty.
absl::StatusOr<std::vector<std::string>> Values(const Json& fields, Names names) {
  std::vector<std::string> values;
  for (const char* name : names) {
    const Json* field = FindField(fields, name);
    if (IsBlank(field)) continue;
    if (!field->is_string() && !field->is_number()) {
      return absl::InvalidArgumentError(absl::StrCat("\"", name, "\" must be a string"));
    }
    values.push_back(field->is_string() ? field->get<std::string>() : field->dump());
  }
  return values;
}

absl::Status AddRow(const Json& fields, const Reading& file, PassageSplitter& out) {
  if (std::ranges::none_of(kText, [&](const char* name) { return fields.contains(name); })) {
    return absl::InvalidArgumentError("the row has none of " + absl::StrJoin(kText, ", "));
  }
  ASSIGN_OR_RETURN(const auto id, Values(fields, kId));
  ASSIGN_OR_RETURN(const auto titles, Values(fields, kTitle));
  ASSIGN_OR_RETURN(const auto urls, Values(fields, kUrl));
  ASSIGN_OR_RETURN(const auto texts, Values(fields, kText));
  RETURN_IF_ERROR(out.StartSection(id.empty() ? "" : id.front(),
                                   titles.empty() ? file.title : absl::StrJoin(titles, ": "),
                                   urls.empty() ? file.url : urls.front()));
  for (const std::string& text : texts) RETURN_IF_ERROR(out.AddText(text));
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadRows(Reading& file, PassageSplitter& out) {
  if (IsTableWithoutText(file.path)) {
    return absl::InvalidArgumentError(absl::StrCat(file.path.string(),
                                                   ": found no header with one column among ",
                                                   absl::StrJoin(kText, ", ")));
  }
  std::vector<std::string> columns;
  for (const Names names : {kId, kTitle, kUrl, kText})
    columns.insert(columns.end(), names.begin(), names.end());
  ASSIGN_OR_RETURN(const InputFile input, InputFile::Open(file.path));
  ASSIGN_OR_RETURN(const auto rows, RecordReader::Open(input, columns));
  while (const std::optional<Record> row = rows->Next()) {
    file.bytes_read = rows->bytes_read();
    const absl::Status status =
        row->fields.ok() ? AddRow(*row->fields, file, out) : row->fields.status();
    if (!status.ok()) return Annotate(absl::StrCat(input.name(), ":", row->line), status);
  }
  return rows->status();
}

bool IsTableWithoutText(const std::filesystem::path& file) {
  const std::string ending = FieldName(file.extension().string());
  if (ending != ".csv" && ending != ".tsv") return false;
  // One that is not text at all may well have the column, and its owner must hear of that.
  if (std::string first; !LineReader(file).Next(first)) return false;
  LineReader lines(file);
  return !CsvReader(lines).FindHeader({kText.begin(), kText.end()}).ok();
}

}  // namespace repartee::retrieval
