#include "src/remote_tools/remote_tool.h"

#include <spdlog/spdlog.h>

#include "src/text/utf8.h"
#include "src/toolset/retrieval/passage.h"
#include "src/toolset/retrieval/retrieval.h"

namespace repartee {
namespace {

using retrieval::PassageSplitter;

constexpr size_t kMaxErrorBytes = 300;

std::string Clean(std::string_view bytes, size_t max_bytes) {
  return std::string(TruncateUtf8(retrieval::CleanText(bytes), max_bytes));
}

}  // namespace

absl::StatusOr<std::vector<ToolResult>> RemoteTool::Query(std::string_view query,
                                                          const std::stop_token& stop) const {
  std::vector<ToolResult> results;
  if (query.size() > Retrieval::kMaxQueryBytes) return Retrieval::QueryTooLong();
  const std::string text = retrieval::CleanText(query);
  if (text.empty()) return results;

  const absl::StatusOr<std::vector<ToolResult>> fetched = Fetch(text, timeout_, stop);
  if (!fetched.ok()) {
    const absl::StatusCode code = fetched.status().code();
    // Its message may quote the query, and no line of the log holds such text.
    spdlog::info("The remote tool {} failed: {}", name_, absl::StatusCodeToString(code));
    return absl::Status(code, Clean(std::string(fetched.status().message()), kMaxErrorBytes));
  }
  const RetrievalOptions limits;
  for (const ToolResult& raw : *fetched) {
    if (std::ssize(results) == limits.max_passages) break;
    ToolResult result{.tool = name_,
                      .text = Clean(raw.text, limits.max_snippet_bytes),
                      .title = Clean(raw.title, PassageSplitter::kMaxTitleBytes),
                      .url = retrieval::CleanText(raw.url)};
    if (result.text.empty() || result.url.size() > PassageSplitter::kMaxLabelBytes) continue;
    results.push_back(std::move(result));
  }
  return results;
}

}  // namespace repartee
