// Tools that another process answers. None connects before its first query.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "src/toolset/tool.h"

namespace repartee {

// Bounds and cleans what a subclass fetches, none of which is trusted.
class RemoteTool : public Tool {
 public:
  using Timeout = std::chrono::milliseconds;

  static constexpr size_t kMaxReplyBytes = 1 << 20;

  std::string name() const final { return name_; }
  absl::StatusOr<std::vector<ToolResult>> Query(std::string_view query,
                                                const std::stop_token& stop) const final;

 protected:
  RemoteTool(std::string name, Timeout timeout) : name_(std::move(name)), timeout_(timeout) {}

 private:
  // `query` is clean text, and not empty. The results may hold any bytes, and need no `tool`.
  virtual absl::StatusOr<std::vector<ToolResult>> Fetch(const std::string& query, Timeout timeout,
                                                        const std::stop_token& stop) const = 0;

  std::string name_;
  Timeout timeout_;
};

// A client of the ToolService in tool.proto.
std::shared_ptr<const Tool> GrpcTool(std::string name, const std::string& address,
                                     RemoteTool::Timeout timeout);

// Retrieval through the JSON search API of the instance at `url`.
absl::StatusOr<std::shared_ptr<const Tool>> SearxngTool(const std::string& url,
                                                        RemoteTool::Timeout timeout);

}  // namespace repartee
