#include "src/jobs/ledger.h"

#include <utility>

#include "src/base/status.h"

namespace repartee {

using retrieval::Database;
using retrieval::Statement;

Ledger::Ledger(Database database, Statement find, Statement store)
    : database_(std::move(database)), find_(std::move(find)), store_(std::move(store)) {}

absl::StatusOr<Ledger> Ledger::Create() {
  ASSIGN_OR_RETURN(Database database, Database::OpenTemporary());
  RETURN_IF_ERROR(database.Execute(
      "PRAGMA journal_mode = OFF; BEGIN;"
      "CREATE TABLE ids(id TEXT PRIMARY KEY, digest TEXT, line INTEGER) WITHOUT ROWID"));
  ASSIGN_OR_RETURN(Statement find, database.Prepare("SELECT digest, line FROM ids WHERE id = ?"));
  ASSIGN_OR_RETURN(Statement store, database.Prepare("REPLACE INTO ids VALUES(?, ?, ?)"));
  return Ledger(std::move(database), std::move(find), std::move(store));
}

absl::StatusOr<bool> Ledger::AddStored(const std::string& id, const std::string& digest) {
  ASSIGN_OR_RETURN(const bool known, find_.Start({id}));
  if (!known) RETURN_IF_ERROR(store_.Start({id, digest, int64_t{0}}).status());
  return !known;
}

absl::StatusOr<Ledger::Entry> Ledger::Meet(const std::string& id, int64_t line) {
  ASSIGN_OR_RETURN(const bool known, find_.Start({id}));
  Entry entry = known ? Entry{find_.Text(0), find_.Integer(1)} : Entry{};
  if (entry.first_line == 0) {
    entry.first_line = line;
    RETURN_IF_ERROR(store_.Start({id, entry.stored_digest, line}).status());
  }
  return entry;
}

}  // namespace repartee
