#pragma once

#include "src/toolset/tool.h"

namespace repartee {

// Answers arithmetic and unit conversions; docs/tools.md gives the notation. Limits on length,
// nesting and digits bound its time, so it needs no clock.
class Calculator : public Tool {
 public:
  static constexpr size_t kMaxQueryBytes = 1000;

  std::string name() const override { return "calculator"; }
  absl::StatusOr<std::vector<ToolResult>> Query(std::string_view query,
                                                const std::stop_token& stop) const override;
};

}  // namespace repartee
