// The rows that `batch` and `eval` read.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace repartee {

struct Record;

struct RowMessage {
  std::string role;
  std::string content;
};

// A conversation, and perhaps a reply to it. As in a request, one of the two lists is empty.
struct TurnRow {
  int64_t line = 0;
  // Never empty in a good row: one that gives no id is "#1", "#2" and so on, by its place.
  std::string id;
  bool id_is_number = false;
  absl::Status problem;  // If set, only the fields above mean anything, and `id` may be empty.

  std::vector<std::string> context;
  std::vector<RowMessage> messages;
  std::string response;

  // Equal for two rows just when their conversations are.
  std::string ConversationKey() const;
};

// For RecordReader::Open.
const std::vector<std::string>& TurnColumns();

// With `to_score`, the row needs a response, and one to nothing follows an empty turn of the
// user's. Without, a response is ignored.
TurnRow ReadTurnRow(const Record& record, bool to_score);

// The problem of a row whose id an earlier line has.
absl::Status RepeatedId(const std::string& id, int64_t first_line);

}  // namespace repartee
