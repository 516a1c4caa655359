#include "src/jobs/job.h"

#include <condition_variable>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "src/base/clock.h"
#include "src/base/status.h"
#include "src/jobs/call_queue.h"
#include "src/jobs/digest.h"
#include "src/jobs/ledger.h"
#include "src/jobs/result_file.h"
#include "src/rows/record_reader.h"

namespace repartee {
namespace {

bool MayBeTheRowsFault(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsOutOfRange(status) || absl::IsInternal(status);
}

class Job {
 public:
  Job(const InputFile& input, const RowService& service, const JobOptions& options, Ledger ledger)
      : input_(input),
        service_(service),
        options_(options),
        ledger_(std::move(ledger)),
        queue_(service.description().rows_per_call) {}

  absl::StatusOr<JobProgress> Run() {
    const auto note_stored = [&](const StoredResult& result) -> absl::Status {
      ASSIGN_OR_RETURN(const bool is_new, ledger_.AddStored(result.id, result.input_digest));
      return is_new ? absl::OkStatus()
                    : absl::FailedPreconditionError("an earlier row has the same id");
    };
    ASSIGN_OR_RETURN(
        output_, ResultFile::Open(options_.output, service_.description().provenance, note_stored));
    RETURN_IF_ERROR(CountRows());
    RETURN_IF_ERROR(output_->Begin());
    ASSIGN_OR_RETURN(reader_, RecordReader::Open(input_, TurnColumns()));
    RunWorkers();
    failure_.Update(output_->Finish());
    if (failure_.ok() && progress_.left() != 0) {
      failure_ = absl::AbortedError(input_.name() + " changed while it was read");
    }
    if (failure_.ok()) return progress_;
    return absl::Status(failure_.code(),
                        absl::StrCat(failure_.message(), ". Run the same command again to go on"));
  }

 private:
  // A pass over the whole input, so that a mismatch shows before anything is written.
  absl::Status CountRows() {
    ASSIGN_OR_RETURN(reader_, RecordReader::Open(input_, TurnColumns()));
    while (true) {
      ASSIGN_OR_RETURN(const std::optional<TurnRow> row, NextToDo(progress_.resumed));
      if (!row) break;
      ++progress_.rows;
    }
    progress_.rows += progress_.resumed;
    if (progress_.rows == 0) return absl::InvalidArgumentError(input_.name() + " has no rows");
    return absl::OkStatus();
  }

  // The next wanted row that has no result. Adds those that it passes over to `stored`.
  absl::StatusOr<std::optional<TurnRow>> NextToDo(int64_t& stored) {
    while (const std::optional<Record> record = reader_->Next()) {
      if (options_.wanted && !options_.wanted(record->line)) continue;
      TurnRow row = ReadTurnRow(*record, service_.description().needs_response);
      if (row.id.empty()) return row;
      ASSIGN_OR_RETURN(const Ledger::Entry entry, ledger_.Meet(row.id, row.line));
      if (entry.first_line != row.line) {
        row.problem = RepeatedId(std::exchange(row.id, ""), entry.first_line);
        return row;
      }
      if (entry.stored_digest.empty()) return row;
      if (!row.problem.ok() || entry.stored_digest != Digest(row)) {
        return absl::FailedPreconditionError(absl::StrCat(
            options_.output.string(), " has a result for the id \"", row.id,
            "\" that was made from another row than line ", row.line, " of ", input_.name(),
            ". Nothing was changed; choose another output, or delete that result"));
      }
      ++stored;
    }
    RETURN_IF_ERROR(reader_->status());
    return std::nullopt;
  }

  void RunWorkers() {
    const Clock::time_point start = Clock::now();
    std::vector<std::jthread> workers;
    std::unique_lock lock(mutex_);
    working_ = std::min<int64_t>(service_.description().concurrency, progress_.left());
    workers.reserve(working_);
    for (int i = 0; i < working_; ++i) workers.emplace_back([this] { Work(); });
    while (working_ > 0) {
      idle_.wait_for(lock, std::chrono::milliseconds(250), [&] { return working_ == 0; });
      progress_.seconds = std::chrono::duration<double>(Clock::now() - start).count();
      const JobProgress progress = progress_;
      lock.unlock();
      options_.on_progress(progress);
      lock.lock();
    }
  }

  void Work() {
    std::unique_lock lock(mutex_);
    while (failure_.ok()) {
      failure_ = ReadAhead();
      const std::vector<TurnRow> rows = queue_.Take();
      if (rows.empty() || !failure_.ok()) break;
      lock.unlock();
      const absl::Status status = Answer(rows);
      lock.lock();
      failure_.Update(status);
    }
    if (--working_ == 0) idle_.notify_one();
  }

  // Needs the lock.
  absl::Status ReadAhead() {
    for (int64_t stored = 0; !queue_.full();) {
      ASSIGN_OR_RETURN(std::optional<TurnRow> row, NextToDo(stored));
      if (!row) break;
      if (row->problem.ok()) {
        queue_.Add(*std::move(row));
      } else {
        RETURN_IF_ERROR(Store(*row, row->problem));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Answer(std::span<const TurnRow> rows) {
    const absl::StatusOr<RowService::Results> results =
        WhenAdmitted([&] { return service_.Call(rows); });
    if (!results.ok() && !MayBeTheRowsFault(results.status())) return results.status();
    if (!results.ok() && rows.size() > 1) {
      for (const TurnRow& row : rows) RETURN_IF_ERROR(Answer({&row, 1}));
      return absl::OkStatus();
    }
    const std::lock_guard lock(mutex_);
    if (!results.ok()) return Store(rows.front(), results.status());
    for (size_t i = 0; i < rows.size(); ++i) RETURN_IF_ERROR(Store(rows[i], (*results)[i]));
    return absl::OkStatus();
  }

  // Needs the lock. Nothing may follow a write that failed, since that can have torn a line.
  absl::Status Store(const TurnRow& row, const absl::StatusOr<std::string>& result) {
    if (write_failure_.ok()) write_failure_ = output_->Append(row, result);
    RETURN_IF_ERROR(write_failure_);
    ++(result.ok() ? progress_.answered : progress_.failed);
    if (!result.ok() && row.line < first_error_line_) {
      first_error_line_ = row.line;
      progress_.first_error = absl::StrCat("line ", row.line, ": ", result.status().message());
    }
    return absl::OkStatus();
  }

  const InputFile& input_;
  const RowService& service_;
  const JobOptions& options_;

  std::mutex mutex_;  // Guards all below, once workers run.
  std::condition_variable idle_;
  Ledger ledger_;
  CallQueue queue_;
  std::unique_ptr<RecordReader> reader_;
  std::unique_ptr<ResultFile> output_;
  JobProgress progress_;
  int64_t first_error_line_ = std::numeric_limits<int64_t>::max();
  int working_ = 0;
  absl::Status failure_;
  absl::Status write_failure_;
};

}  // namespace

absl::StatusOr<JobProgress> RunJob(const InputFile& input, const RowService& service,
                                   const JobOptions& options) {
  RETURN_IF_ERROR(input.CheckIsNot(options.output));
  ASSIGN_OR_RETURN(Ledger ledger, Ledger::Create());
  return Job(input, service, options, std::move(ledger)).Run();
}

}  // namespace repartee
