// A thin owner of SQLite's handles. Neither class is thread-safe.
#pragma once

#include <sqlite3.h>

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include "absl/status/statusor.h"

namespace repartee::retrieval {

using SqlValue = std::variant<int64_t, std::string_view>;

// Must not outlive its database.
class Statement {
 public:
  // Runs the statement afresh. Returns whether there is a first row.
  absl::StatusOr<bool> Start(std::initializer_list<SqlValue> parameters = {});
  absl::StatusOr<bool> NextRow();

  int64_t Integer(int column) const;
  std::string Text(int column) const;

 private:
  friend class Database;
  explicit Statement(sqlite3_stmt* handle);

  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
};

class Database {
 public:
  enum Mode { kRead, kWrite };

  // The file must exist. It is not locked: an index never changes once others can open it.
  static absl::StatusOr<Database> Open(const std::filesystem::path& path, Mode mode);
  // Private and empty. What outgrows SQLite's page cache goes to a file that has no name.
  static absl::StatusOr<Database> OpenTemporary();
  // To read only. `image` is what Image returned, and must outlive the database.
  static absl::StatusOr<Database> OpenImage(const std::string& image);

  absl::StatusOr<std::string> Image() const;  // The bytes that its file would hold.

  absl::Status Execute(const std::string& script);
  absl::StatusOr<Statement> Prepare(const std::string& sql);
  absl::StatusOr<int64_t> SelectInteger(const std::string& sql);
  int64_t LastRowId() const;

  // An auxiliary function of FTS5. `data` must outlive the statements that call it.
  absl::Status AddSearchFunction(const char* name, fts5_extension_function function, void* data);

 private:
  explicit Database(sqlite3* handle);

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

}  // namespace repartee::retrieval
