#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "src/toolset/retrieval/database.h"

namespace repartee {

// What a job knows of each id. It spills to disk, so memory does not grow with the input.
// Not thread-safe.
class Ledger {
 public:
  struct Entry {
    std::string stored_digest;  // Of the row that the output has a result for. Empty for none.
    int64_t first_line = 0;     // Of the input, with this id.
  };

  static absl::StatusOr<Ledger> Create();

  // False if `id` has a result already.
  absl::StatusOr<bool> AddStored(const std::string& id, const std::string& digest);
  // Records that the input has `id` on `line`, unless an earlier call did.
  absl::StatusOr<Entry> Meet(const std::string& id, int64_t line);

 private:
  Ledger(retrieval::Database database, retrieval::Statement find, retrieval::Statement store);

  retrieval::Database database_;
  retrieval::Statement find_;
  retrieval::Statement store_;
};

}  // namespace repartee
