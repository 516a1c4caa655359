#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "reports.pb.h"
#include "src/base/status.h"
#include "src/text/utf8.h"
#include "src/toolset/index_builder.h"
#include "tools/repartee/commands.h"
#include "tools/repartee/console.h"

namespace repartee {

absl::Status IndexCommand(const Settings& settings, const IndexArguments& arguments) {
  const auto on_progress = [](const IndexProgress& progress) {
    ShowProgress(absl::StrFormat("%3d%%  %d passages  %s",
                                 100 * progress.bytes_read / std::max(progress.bytes_total, 1L),
                                 progress.passages, progress.file.filename().string()));
  };
  ASSIGN_OR_RETURN(const IndexSummary summary,
                   BuildIndex(arguments.sources, arguments.output, on_progress));

  if (settings.json) {
    reports::Index report;
    report.set_files_read(summary.files_read);
    report.set_files_unchanged(summary.files_unchanged);
    report.set_files_removed(summary.files_removed);
    report.set_passages_added(summary.passages_added);
    report.set_passages_total(summary.passages_total);
    for (const auto& file : summary.skipped) report.add_skipped(RepairUtf8(file.string()));
    return PrintJson(report);
  }
  if (!summary.skipped.empty()) {
    Note(absl::StrCat("Skipped, as not of a kind that is read: ", summary.skipped.size(),
                      ", such as ", summary.skipped.front().string()));
  }
  Print(absl::StrFormat("%s: passages %d (%d added); files read %d, unchanged %d, removed %d",
                        arguments.output.string(), summary.passages_total, summary.passages_added,
                        summary.files_read, summary.files_unchanged, summary.files_removed));
  return absl::OkStatus();
}

}  // namespace repartee
