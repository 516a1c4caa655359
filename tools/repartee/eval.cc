#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "src/base/draft_file.h"
#include "src/base/status.h"
#include "src/evaluation/report.h"
#include "tools/repartee/console.h"
#include "tools/repartee/row_commands.h"

namespace repartee {
namespace {

namespace fs = std::filesystem;
using evaluation::RatedTurn;

// Scores those of `turns` that `scores` lacks. Returns the first failure of a row, if any failed.
absl::StatusOr<std::string> ScoreTurns(const Settings& settings, const RowArguments& arguments,
                                       const InputFile& input, const std::vector<RatedTurn>& turns,
                                       const fs::path& scores) {
  ASSIGN_OR_RETURN(const auto service, ConnectRowService(settings, arguments, RowMode::kScore));
  const auto wanted = [&](int64_t line) {
    return std::ranges::binary_search(turns, line, {}, &RatedTurn::line);
  };
  ASSIGN_OR_RETURN(const JobProgress done,
                   RunJob(input, *service, {scores, wanted, ProgressPrinter()}));
  Note(JobSummary(done));
  return done.first_error;
}

absl::Status Evaluate(const Settings& settings, const EvalArguments& arguments, bool json,
                      const fs::path& folder) {
  const fs::path scores = arguments.scores.empty() ? folder / "scores.jsonl" : arguments.scores;
  const fs::path json_report = folder / "report.json";
  const fs::path html_report = folder / "report.html";
  ASSIGN_OR_RETURN(const InputFile input, InputFile::Open(arguments.rows.input));
  for (const fs::path& path : {scores, json_report, html_report})
    RETURN_IF_ERROR(input.CheckIsNot(path));
  std::error_code error;
  for (const fs::path& path : {json_report, html_report}) {
    if (fs::weakly_canonical(fs::absolute(scores, error), error) !=
        fs::weakly_canonical(fs::absolute(path, error), error))
      continue;
    return absl::InvalidArgumentError("--scores cannot be " + path.string() +
                                      ", which is a report");
  }

  ASSIGN_OR_RETURN(evaluation::RatedTurns rated, evaluation::ReadRatedTurns(input));
  evaluation::Setup setup{.input = input.name(),
                          .safety_threshold = arguments.safety_threshold,
                          .rows_in_input = std::ssize(rated.turns),
                          .bad_rows = rated.bad_rows,
                          .resamples = arguments.resamples,
                          .seed = arguments.seed};
  if (arguments.sample) KeepSample(*arguments.sample, arguments.seed, rated.turns);
  fs::create_directories(folder, error);
  RETURN_IF_ERROR(absl::ErrnoToStatus(error.value(), "cannot make the folder " + folder.string()));
  std::string unscored = "they are not in " + scores.string();
  if (!arguments.no_model) {
    ASSIGN_OR_RETURN(unscored, ScoreTurns(settings, arguments.rows, input, rated.turns, scores));
  }
  RETURN_IF_ERROR(JoinScores(scores, rated.turns));
  ASSIGN_OR_RETURN(setup.provenance, ReadProvenance(scores));
  if (setup.provenance && !setup.safety_threshold) {
    setup.safety_threshold = setup.provenance->safety_threshold;
  }

  ShowProgress("resampling...");
  const evaluation::Report report = MakeReport(std::move(setup), std::move(rated.turns));
  if (report.rows == 0) return absl::FailedPreconditionError("no row has scores: " + unscored);
  Print(json ? ReportAsJson(report) : ReportAsText(report));
  if (!arguments.output.empty()) {
    RETURN_IF_ERROR(ReplaceFile(json_report, ReportAsJson(report) + '\n'));
    RETURN_IF_ERROR(ReplaceFile(html_report, ReportAsHtml(report)));
    Note("The report is in " + html_report.string());
  }
  if (rated.bad_rows + report.unscored_rows == 0) return absl::OkStatus();
  return Incomplete(absl::StrCat("rows left out: ", rated.bad_rows + report.unscored_rows, "; ",
                                 rated.bad_rows > 0 ? rated.first_error : unscored));
}

}  // namespace

absl::Status EvalCommand(const Settings& settings, const EvalArguments& arguments, bool json) {
  if (!arguments.output.empty()) return Evaluate(settings, arguments, json, arguments.output);
  if (arguments.scores.empty()) {
    if (arguments.no_model)
      return absl::InvalidArgumentError("--no-model needs --output or --scores");
    Note("Without --output, no scores and no report files are kept.");
  }
  std::error_code ignored;
  std::string folder = fs::temp_directory_path(ignored) / "repartee-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    return absl::ErrnoToStatus(errno, "cannot make a temporary folder");
  }
  const absl::Cleanup remove = [&] { fs::remove_all(folder, ignored); };
  return Evaluate(settings, arguments, json, folder);
}

}  // namespace repartee
