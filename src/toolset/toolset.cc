#include "src/toolset/toolset.h"

#include "src/base/status.h"
#include "src/toolset/calculator/calculator.h"
#include "src/toolset/retrieval/retrieval.h"

namespace repartee {

absl::StatusOr<std::unique_ptr<Toolset>> Toolset::Create(const ToolsetOptions& options) {
  std::vector<std::unique_ptr<Tool>> tools;
  tools.push_back(std::make_unique<Calculator>());
  if (!options.docs.empty()) {
    ASSIGN_OR_RETURN(auto retrieval,
                     Retrieval::Create({.index = options.docs,
                                        .max_passages = options.max_passages,
                                        .max_snippet_bytes = options.max_snippet_bytes}));
    tools.push_back(std::move(retrieval));
  }
  return std::make_unique<Toolset>(std::move(tools));
}

ToolsetReply Toolset::Query(std::string_view query) const {
  ToolsetReply reply;
  for (const std::unique_ptr<Tool>& tool : tools_) {
    const absl::StatusOr<std::vector<ToolResult>> results = tool->Query(query);
    if (results.ok()) {
      reply.results.insert(reply.results.end(), results->begin(), results->end());
    } else {
      reply.failures.push_back(Annotate(tool->name(), results.status()));
    }
  }
  return reply;
}

}  // namespace repartee
