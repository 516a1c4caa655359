#include "absl/strings/str_cat.h"
#include "reports.pb.h"
#include "src/base/status.h"
#include "src/text/utf8.h"
#include "tools/repartee/commands.h"
#include "tools/repartee/console.h"
#include "tools/repartee/toolset_loading.h"

namespace repartee {

// As in a turn, a tool that cannot answer adds nothing, and the query as a whole succeeds.
absl::Status ToolCommand(const Settings& settings, const std::string& query) {
  ASSIGN_OR_RETURN(const auto toolset, ToolsetOf(settings.config));
  const ToolsetReply reply = toolset->Query(query);

  if (settings.json) {
    reports::Tool report;
    for (const ToolResult& result : reply.results) {
      v1::ToolResult& entry = *report.add_results();
      entry.set_tool(result.tool);
      entry.set_text(result.text);
      entry.set_title(result.title);
      entry.set_url(result.url);
    }
    for (const absl::Status& failure : reply.failures) {
      report.add_errors(RepairUtf8(std::string(failure.message())));
    }
    return PrintJson(report);
  }

  for (const ToolResult& result : reply.results) {
    Print(absl::StrCat(result.tool, ": ", result.text));
    if (!result.url.empty()) Print(absl::StrCat("  Source: ", result.url));
  }
  for (const absl::Status& failure : reply.failures) Note(std::string(failure.message()));
  if (reply.results.empty() && reply.failures.empty()) {
    Note(settings.config.docs() == "manual" ? "No result. To search your own documents, see --docs."
                                            : "No result.");
  }
  return absl::OkStatus();
}

}  // namespace repartee
