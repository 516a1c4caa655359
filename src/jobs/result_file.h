// A job's output: JSON Lines, one row for each row of the input, in the order that they finished.
//
// A result has a `stamp`, FORMAT-SETTINGS-INPUT: the format's version, and digests of the settings
// and of the row that it answers. So every row says for itself whether a rerun may keep it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "src/jobs/provenance.h"
#include "src/rows/turn_row.h"

namespace repartee {

struct StoredResult {
  std::string id;
  // Both are empty in a row that has no stamp.
  std::string settings_digest;
  std::string input_digest;
  const nlohmann::json& fields;
  const std::string& text;  // The whole line.
};

using ResultVisitor = std::function<absl::Status(const StoredResult&)>;

// Visits each result. Returns whether it passed over error rows, or a last line that was torn.
// Any other line that is not a result is an error.
absl::StatusOr<bool> ReadResults(const std::filesystem::path& path, const ResultVisitor& visit);

// Appends to a job's output, and keeps other processes from doing so. Not thread-safe.
class ResultFile {
 public:
  // Visits the results that are there already, and changes nothing. Fails if the file holds
  // anything but results made under `provenance`. A pipe or a device counts as empty.
  static absl::StatusOr<std::unique_ptr<ResultFile>> Open(const std::filesystem::path& path,
                                                          Provenance provenance,
                                                          const ResultVisitor& visit);
  ResultFile(const ResultFile&) = delete;
  ResultFile& operator=(const ResultFile&) = delete;
  ~ResultFile();

  // Call it before Append. Makes the file, or removes its error rows and a torn line.
  absl::Status Begin();
  // `result` is a JSON object that has fields, or why `row` failed. Once this has returned, the
  // row outlasts the process.
  absl::Status Append(const TurnRow& row, const absl::StatusOr<std::string>& result);
  // Waits for the disk.
  absl::Status Finish();

 private:
  ResultFile(std::filesystem::path path, Provenance provenance);

  absl::Status OpenAndLock(int flags);
  absl::Status CheckStored(const ResultVisitor& visit);
  absl::Status KeepOnlyResults();
  absl::Status CannotWrite() const;

  std::filesystem::path path_;
  Provenance provenance_;
  std::string settings_digest_;
  // The last is written to. The others keep their locks on files that were replaced.
  std::vector<int> descriptors_;
  bool is_stream_ = false;
  bool needs_repair_ = false;
};

}  // namespace repartee
