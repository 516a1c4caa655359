#include "src/toolset/toolset.h"

#include <algorithm>

#include "src/base/status.h"

namespace repartee {

std::vector<std::string> Toolset::names() const {
  std::vector<std::string> names;
  for (const auto& tool : tools_) {
    if (std::ranges::count(names, tool->name()) == 0) names.push_back(tool->name());
  }
  return names;
}

ToolsetReply Toolset::Query(std::string_view query, const std::stop_token& stop) const {
  ToolsetReply reply;
  for (const auto& tool : tools_) {
    if (stop.stop_requested()) break;
    const absl::StatusOr<std::vector<ToolResult>> results = tool->Query(query, stop);
    if (results.ok()) {
      reply.results.insert(reply.results.end(), results->begin(), results->end());
    } else {
      reply.failures.push_back(Annotate(tool->name(), results.status()));
    }
  }
  return reply;
}

}  // namespace repartee
