#pragma once

#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "src/toolset/tool.h"

namespace repartee {

struct ToolsetOptions {
  std::filesystem::path docs;  // A retrieval index. Without one there is no retrieval.
  int max_passages = 5;        // Retrieval results for one query.
  int max_snippet_bytes = 600;
};

struct ToolsetReply {
  std::vector<ToolResult> results;

  // One for each tool that failed. The message starts with the tool's name: "calculator: ...".
  std::vector<absl::Status> failures;
};

// Gives one string to every tool and joins their lists. Thread-safe.
class Toolset {
 public:
  // The calculator, then retrieval. Fails if `options.docs` is set and is not a readable index.
  static absl::StatusOr<std::unique_ptr<Toolset>> Create(const ToolsetOptions& options);

  explicit Toolset(std::vector<std::unique_ptr<Tool>> tools) : tools_(std::move(tools)) {}

  // Results keep the order of the tools. A tool that fails adds none, and the others still run.
  // `query` may hold any bytes.
  ToolsetReply Query(std::string_view query) const;

 private:
  std::vector<std::unique_ptr<Tool>> tools_;
};

}  // namespace repartee
