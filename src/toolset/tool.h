#pragma once

#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace repartee {

// Every field is valid UTF-8, and untrusted.
struct ToolResult {
  std::string tool;  // Its name, such as "calculator" or "retrieval".
  std::string text;
  std::string title;  // Empty, like `url`, for a direct answer.
  std::string url;
};

// A string in, a list out. Thread-safe.
class Tool {
 public:
  virtual ~Tool() = default;

  virtual std::string name() const = 0;

  // Results come best first. A query that is not for this tool gives none; one that is, but
  // cannot be answered, gives an error. A tool that can take long bounds its own time, and gives
  // up once `stop` is requested.
  virtual absl::StatusOr<std::vector<ToolResult>> Query(std::string_view query,
                                                        const std::stop_token& stop) const = 0;
};

}  // namespace repartee
