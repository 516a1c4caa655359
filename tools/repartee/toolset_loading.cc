#include "tools/repartee/toolset_loading.h"

#include <utility>

#include "src/base/status.h"
#include "src/toolset/calculator/calculator.h"
#include "src/toolset/retrieval/retrieval.h"

namespace repartee {

absl::StatusOr<std::unique_ptr<Toolset>> ToolsetOf(const v1::Config& config) {
  Toolset::Tools tools = {std::make_shared<Calculator>()};
  if (!config.docs().empty()) {
    ASSIGN_OR_RETURN(tools.emplace_back(), Retrieval::Create({.index = config.docs()}));
  }
  return std::make_unique<Toolset>(std::move(tools));
}

}  // namespace repartee
