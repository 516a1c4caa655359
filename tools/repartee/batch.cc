#include <unistd.h>

#include <cmath>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "src/base/status.h"
#include "tools/repartee/console.h"
#include "tools/repartee/row_commands.h"

namespace repartee {
namespace {

constexpr char kIncomplete[] = "repartee/incomplete";
constexpr double kSecondsBetweenLogLines = 15;

std::string ProgressLine(const JobProgress& progress) {
  const int64_t done = progress.rows - progress.left();
  std::string line =
      absl::StrFormat("%3d%%  %d of %d rows", 100 * done / progress.rows, done, progress.rows);
  if (progress.failed > 0) absl::StrAppend(&line, ", ", progress.failed, " failed");
  if (progress.answered == 0) return line;
  const double rate = progress.answered / progress.seconds;
  const int64_t seconds = std::llround(progress.left() / rate);
  return line + absl::StrFormat("  %.*f a second  %d:%02d:%02d left", rate < 10 ? 2 : 0, rate,
                                seconds / 3600, seconds / 60 % 60, seconds % 60);
}

}  // namespace

std::function<void(const JobProgress&)> ProgressPrinter() {
  return [logged = 0.0](const JobProgress& progress) mutable {
    if (isatty(STDERR_FILENO) != 0) {
      ShowProgress(ProgressLine(progress));
    } else if (progress.seconds >= logged + kSecondsBetweenLogLines) {
      logged = progress.seconds;
      Note(ProgressLine(progress));
    }
  };
}

std::string JobSummary(const JobProgress& done) {
  return absl::StrFormat("Rows: %d; answered %d in %.1f s, kept from before %d, failed %d",
                         done.rows, done.answered, done.seconds, done.resumed, done.failed);
}

absl::Status Incomplete(const std::string& message) {
  absl::Status status = absl::DataLossError(message);
  status.SetPayload(kIncomplete, {});
  return status;
}

bool IsIncomplete(const absl::Status& status) { return status.GetPayload(kIncomplete).has_value(); }

absl::Status BatchCommand(const Settings& settings, const BatchArguments& arguments, bool json) {
  const std::filesystem::path output = arguments.output == "-" ? "/dev/stdout" : arguments.output;
  ASSIGN_OR_RETURN(const InputFile input, InputFile::Open(arguments.rows.input));
  RETURN_IF_ERROR(input.CheckIsNot(output));  // Before the wait for a model.
  ASSIGN_OR_RETURN(const auto service, ConnectRowService(settings, arguments.rows, arguments.mode));
  ASSIGN_OR_RETURN(const JobProgress done,
                   RunJob(input, *service, {.output = output, .on_progress = ProgressPrinter()}));

  if (json) {
    Print(absl::StrFormat(R"({"rows":%d,"resumed":%d,"answered":%d,"failed":%d,"seconds":%.3f})",
                          done.rows, done.resumed, done.answered, done.failed, done.seconds));
  } else {
    Note(JobSummary(done));
  }
  if (done.failed == 0) return absl::OkStatus();
  return Incomplete(absl::StrCat(done.failed, " of ", done.rows, " rows failed. The first is ",
                                 done.first_error));
}

}  // namespace repartee
