#include "src/rows/turn_row.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "src/base/status.h"
#include "src/rows/record_reader.h"

namespace repartee {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxIdBytes = 1024;

absl::Status ReadId(const Json& fields, int64_t number, TurnRow& row) {
  const Json* id = FindField(fields, "id");
  if (IsBlank(id)) {
    row.id = absl::StrCat("#", number);
  } else if (id->is_number()) {
    row.id = id->dump();
    row.id_is_number = true;
  } else if (id->is_string() && id->get_ref<const std::string&>().size() <= kMaxIdBytes) {
    row.id = *id;
  } else {
    return absl::InvalidArgumentError(
        absl::StrCat("\"id\" must be a number, or a string of up to ", kMaxIdBytes, " bytes"));
  }
  return absl::OkStatus();
}

// A cell holds one turn, or a list in JSON.
absl::StatusOr<Json> Unspell(const std::string& cell) {
  if (!cell.starts_with('[') || !cell.ends_with(']')) return Json(cell);
  const bool like_list = cell.size() > 2 && (cell[1] == '\'' || cell[1] == '"' || cell[1] == '{');
  Json list = Json::parse(cell, nullptr, /*allow_exceptions=*/false);
  if (list.is_array() && (list.empty() || list[0].is_string() || list[0].is_object())) return list;
  if (!like_list) return Json(cell);
  return absl::InvalidArgumentError(
      R"(a list in a cell must be JSON, with double quotes, such as ["Hi", "Hello", "Who are you?"])");
}

absl::Status ReadContext(const Json& context, TurnRow& row) {
  if (context.is_string()) {
    row.context.push_back(context);
    return absl::OkStatus();
  }
  if (!context.is_array() || !std::all_of(context.begin(), context.end(),
                                          [](const Json& turn) { return turn.is_string(); })) {
    return absl::InvalidArgumentError("\"context\" must be a list of strings");
  }
  row.context = context;
  return absl::OkStatus();
}

absl::Status ReadMessages(const Json& messages, TurnRow& row) {
  const auto is_message = [](const Json& message) {
    const Json* role = FindField(message, "role");
    const Json* content = FindField(message, "content");
    return role != nullptr && role->is_string() && content != nullptr && content->is_string();
  };
  if (!messages.is_array() || !std::all_of(messages.begin(), messages.end(), is_message)) {
    return absl::InvalidArgumentError(
        R"("messages" must be a list of objects, each with the strings "role" and "content")");
  }
  for (const Json& message : messages)
    row.messages.push_back({message["role"], message["content"]});
  return absl::OkStatus();
}

absl::Status ReadConversation(const Json& fields, bool from_table, TurnRow& row) {
  const Json* context = FindField(fields, "context");
  const Json* messages = FindField(fields, "messages");
  if (!IsBlank(context) && !IsBlank(messages)) {
    return absl::InvalidArgumentError(R"(give "context" or "messages", not both)");
  }
  // A table with both columns leaves one empty.
  if (context != nullptr && IsBlank(messages)) messages = nullptr;
  const Json* given = messages != nullptr ? messages : context;
  if (given == nullptr)
    return absl::InvalidArgumentError(R"(the row has no "context" or "messages")");
  const auto read = messages != nullptr ? ReadMessages : ReadContext;
  if (!from_table) return read(*given, row);
  ASSIGN_OR_RETURN(const Json value, Unspell(*given));
  return read(value, row);
}

absl::Status ReadFields(const Record& record, bool to_score, TurnRow& row) {
  RETURN_IF_ERROR(record.fields.status());
  RETURN_IF_ERROR(ReadId(*record.fields, record.number, row));
  RETURN_IF_ERROR(ReadConversation(*record.fields, record.from_table, row));
  if (!to_score) return absl::OkStatus();
  const Json* response = FindField(*record.fields, "response");
  if (response == nullptr) return absl::InvalidArgumentError("the row has no \"response\"");
  if (!response->is_string()) return absl::InvalidArgumentError("\"response\" must be a string");
  row.response = *response;
  if (row.context.empty() && row.messages.empty()) row.context.emplace_back();
  return absl::OkStatus();
}

}  // namespace

std::string TurnRow::ConversationKey() const {
  std::string key;
  for (const std::string& turn : context) absl::StrAppend(&key, turn.size(), ":", turn);
  for (const auto& [role, content] : messages) {
    absl::StrAppend(&key, role.size(), "@", role, content.size(), ":", content);
  }
  return key;
}

const std::vector<std::string>& TurnColumns() {
  static const std::vector<std::string> columns = {"id", "context", "messages", "response"};
  return columns;
}

TurnRow ReadTurnRow(const Record& record, bool to_score) {
  TurnRow row{.line = record.line};
  row.problem = ReadFields(record, to_score, row);
  return row;
}

absl::Status RepeatedId(const std::string& id, int64_t first_line) {
  return absl::InvalidArgumentError(
      absl::StrCat("the id \"", id, "\" is on line ", first_line, " too"));
}

}  // namespace repartee
