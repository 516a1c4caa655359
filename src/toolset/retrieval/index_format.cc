#include "src/toolset/retrieval/index_format.h"

#include "absl/strings/str_cat.h"
#include "src/base/status.h"

namespace repartee::retrieval {
namespace {

constexpr int kApplicationId = 0x52505449;  // "RPTI"

// `search` indexes the rows of `passages` and holds no copy of their text.
constexpr char kTables[] = R"(
CREATE TABLE sources(id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, fingerprint INTEGER NOT NULL);
CREATE TABLE passages(id INTEGER PRIMARY KEY, source INTEGER NOT NULL, given_id TEXT NOT NULL,
                      title TEXT NOT NULL, url TEXT NOT NULL, text TEXT NOT NULL);
CREATE INDEX passages_by_source ON passages(source);
CREATE VIRTUAL TABLE search USING fts5(title, text, content='passages', content_rowid='id',
                                       tokenize='porter unicode61 remove_diacritics 2');
)";

absl::StatusOr<Database> OpenAndCheck(const std::filesystem::path& path) {
  const absl::Status foreign = absl::InvalidArgumentError("not an index made by `repartee index`");
  std::error_code missing;
  if (!std::filesystem::is_regular_file(path, missing)) {
    return missing ? absl::ErrnoToStatus(missing.value(), "cannot open the index") : foreign;
  }
  ASSIGN_OR_RETURN(Database database, Database::Open(path, Database::kRead));
  const absl::StatusOr<int64_t> application = database.SelectInteger("PRAGMA application_id");
  if (absl::IsDataLoss(application.status())) return application.status();
  if (application.value_or(0) != kApplicationId) return foreign;
  ASSIGN_OR_RETURN(const int64_t version, database.SelectInteger("PRAGMA user_version"));
  if (version != kIndexVersion) {
    return absl::FailedPreconditionError(absl::StrCat("the index has format version ", version,
                                                      ", and this Repartee reads ", kIndexVersion));
  }
  return database;
}

}  // namespace

absl::Status CreateTables(Database& database) {
  return database.Execute(absl::StrCat("PRAGMA application_id = ", kApplicationId,
                                       "; PRAGMA user_version = ", kIndexVersion, ";", kTables));
}

absl::StatusOr<Database> OpenIndex(const std::filesystem::path& path) {
  absl::StatusOr<Database> database = OpenAndCheck(path);
  if (database.ok()) return database;
  return Annotate(path.string(), database.status());
}

}  // namespace repartee::retrieval
