#include "src/toolset/retrieval/database.h"

#include "src/base/status.h"

namespace repartee::retrieval {
namespace {

absl::Status LastError(sqlite3* database) {
  const char* message = sqlite3_errmsg(database);
  switch (sqlite3_errcode(database)) {
    case SQLITE_CANTOPEN:
      return absl::ErrnoToStatus(sqlite3_system_errno(database), "cannot open the index");
    case SQLITE_NOTADB:
      return absl::InvalidArgumentError(message);
    case SQLITE_CORRUPT:
      return absl::DataLossError("the index is damaged; delete it and build it again");
    case SQLITE_FULL:
      return absl::ResourceExhaustedError("the disk is full");
    default:
      return absl::InternalError(message);
  }
}

}  // namespace

Statement::Statement(sqlite3_stmt* handle) : handle_(handle, sqlite3_finalize) {}

absl::StatusOr<bool> Statement::Start(std::initializer_list<SqlValue> parameters) {
  sqlite3_reset(handle_.get());
  int position = 0;
  for (const SqlValue& parameter : parameters) {
    const auto* text = std::get_if<std::string_view>(&parameter);
    const int code = text ? sqlite3_bind_text64(handle_.get(), ++position, text->data(),
                                                text->size(), SQLITE_TRANSIENT, SQLITE_UTF8)
                          : sqlite3_bind_int64(handle_.get(), ++position, std::get<0>(parameter));
    if (code != SQLITE_OK) return LastError(sqlite3_db_handle(handle_.get()));
  }
  return NextRow();
}

absl::StatusOr<bool> Statement::NextRow() {
  const int code = sqlite3_step(handle_.get());
  if (code != SQLITE_ROW && code != SQLITE_DONE) return LastError(sqlite3_db_handle(handle_.get()));
  return code == SQLITE_ROW;
}

int64_t Statement::Integer(int column) const { return sqlite3_column_int64(handle_.get(), column); }

std::string Statement::Text(int column) const {
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(handle_.get(), column));
  return text ? std::string(text, sqlite3_column_bytes(handle_.get(), column)) : "";
}

Database::Database(sqlite3* handle) : handle_(handle, sqlite3_close_v2) {}

absl::StatusOr<Database> Database::Open(const std::filesystem::path& path, Mode mode) {
  // With a folder in front, no name reads as a URI or as ":memory:".
  const std::filesystem::path file = "." / path;
  const int access = mode == kRead ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
  sqlite3* handle = nullptr;
  const int code =
      sqlite3_open_v2(file.c_str(), &handle, access | SQLITE_OPEN_NOMUTEX, "unix-none");
  Database database(handle);
  if (code != SQLITE_OK) return LastError(handle);
  return database;
}

absl::StatusOr<Database> Database::OpenTemporary() {
  sqlite3* handle = nullptr;
  const int code = sqlite3_open("", &handle);
  Database database(handle);
  if (code != SQLITE_OK) return LastError(handle);
  return database;
}

absl::StatusOr<Database> Database::OpenImage(const std::string& image) {
  ASSIGN_OR_RETURN(Database database, OpenTemporary());
  auto* bytes = reinterpret_cast<unsigned char*>(const_cast<char*>(image.data()));
  const int code = sqlite3_deserialize(database.handle_.get(), "main", bytes, image.size(),
                                       image.size(), SQLITE_DESERIALIZE_READONLY);
  if (code != SQLITE_OK) return LastError(database.handle_.get());
  return database;
}

absl::StatusOr<std::string> Database::Image() const {
  sqlite3_int64 size = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> bytes(
      sqlite3_serialize(handle_.get(), "main", &size, 0), sqlite3_free);
  if (!bytes) return absl::ResourceExhaustedError("cannot copy the index to memory");
  return std::string(reinterpret_cast<const char*>(bytes.get()), size);
}

absl::Status Database::Execute(const std::string& script) {
  const int code = sqlite3_exec(handle_.get(), script.c_str(), nullptr, nullptr, nullptr);
  return code == SQLITE_OK ? absl::OkStatus() : LastError(handle_.get());
}

absl::StatusOr<Statement> Database::Prepare(const std::string& sql) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &statement, nullptr) != SQLITE_OK) {
    return LastError(handle_.get());
  }
  return Statement(statement);
}

absl::StatusOr<int64_t> Database::SelectInteger(const std::string& sql) {
  ASSIGN_OR_RETURN(Statement statement, Prepare(sql));
  RETURN_IF_ERROR(statement.Start().status());
  return statement.Integer(0);
}

int64_t Database::LastRowId() const { return sqlite3_last_insert_rowid(handle_.get()); }

absl::Status Database::AddSearchFunction(const char* name, fts5_extension_function function,
                                         void* data) {
  fts5_api* api = nullptr;
  ASSIGN_OR_RETURN(Statement statement, Prepare("SELECT fts5(?)"));
  sqlite3_bind_pointer(statement.handle_.get(), 1, static_cast<void*>(&api), "fts5_api_ptr",
                       nullptr);
  RETURN_IF_ERROR(statement.NextRow().status());
  if (api != nullptr && api->xCreateFunction(api, name, data, function, nullptr) == SQLITE_OK) {
    return absl::OkStatus();
  }
  return absl::InternalError("cannot extend SQLite's FTS5");
}

}  // namespace repartee::retrieval
