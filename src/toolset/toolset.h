#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "src/toolset/tool.h"

namespace repartee {

struct ToolsetReply {
  std::vector<ToolResult> results;

  // One for each tool that failed. The message starts with the tool's name: "calculator: ...".
  std::vector<absl::Status> failures;
};

// Gives one string to every tool and joins their lists. Thread-safe.
class Toolset {
 public:
  using Tools = std::vector<std::shared_ptr<const Tool>>;

  explicit Toolset(Tools tools) : tools_(std::move(tools)) {}

  // In order, and each once.
  std::vector<std::string> names() const;

  // Results keep the order of the tools. A tool that fails adds none, and the others still run.
  // None is started once `stop` is requested. `query` may hold any bytes.
  ToolsetReply Query(std::string_view query, const std::stop_token& stop = {}) const;

 private:
  Tools tools_;
};

}  // namespace repartee
