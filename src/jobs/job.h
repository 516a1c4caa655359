// Sends every row of a file to a service and stores the results, in bounded memory. A job that was
// stopped, in any way, goes on from its output.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "src/jobs/provenance.h"
#include "src/rows/input_file.h"
#include "src/rows/turn_row.h"

namespace repartee {

// What a job does with rows.
class RowService {
 public:
  // For each row, a JSON object or why it failed.
  using Results = std::vector<absl::StatusOr<std::string>>;

  struct Description {
    bool needs_response = false;
    int rows_per_call = 1;
    int concurrency = 1;
    Provenance provenance;
  };

  virtual ~RowService() = default;
  virtual const Description& description() const = 0;

  // Thread-safe. The rows have the same conversation. A failure of the whole call is handled so:
  //   RESOURCE_EXHAUSTED                        The call is made again.
  //   INVALID_ARGUMENT, OUT_OF_RANGE, INTERNAL  Each row is tried alone, and may be an error row.
  //   Any other                                 The job ends, and a rerun takes up these rows.
  virtual absl::StatusOr<Results> Call(std::span<const TurnRow> rows) const = 0;
};

// Returns what `call` does once the server's queue has room for it.
template <typename Call>
auto WhenAdmitted(const Call& call) {
  constexpr std::chrono::milliseconds kLongestPause(200);
  for (std::chrono::milliseconds pause(2);; pause = std::min(2 * pause, kLongestPause)) {
    auto result = call();
    if (!absl::IsResourceExhausted(result.status())) return result;
    std::this_thread::sleep_for(pause);
  }
}

struct JobProgress {
  int64_t rows = 0;      // That the job is to cover.
  int64_t resumed = 0;   // Those that the output had results for.
  int64_t answered = 0;  // By this run.
  int64_t failed = 0;
  double seconds = 0;  // Since this run's first call.
  std::string first_error;

  int64_t left() const { return rows - resumed - answered - failed; }
};

struct JobOptions {
  std::filesystem::path output;
  // Chooses rows by the line that they start on. Empty takes all.
  std::function<bool(int64_t line)> wanted;
  // Runs on the calling thread, a few times a second.
  std::function<void(const JobProgress&)> on_progress = [](const JobProgress&) {};
};

// A row that fails does not fail the job. Nothing is written unless the results in the output are
// what this job would give.
absl::StatusOr<JobProgress> RunJob(const InputFile& input, const RowService& service,
                                   const JobOptions& options);

}  // namespace repartee
