// The research loop: the model queries the toolset until it chooses to address the user.
#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "src/dialog/research_prompts.h"
#include "src/dialog/speaker.h"
#include "src/toolset/toolset.h"

namespace repartee {

// None of its text has been checked.
struct Research {
  std::vector<Finding> findings;
  std::optional<Utterance> rewrite;  // Only if something was found.
};

absl::StatusOr<Research> RunResearch(const Draft& draft, const v1::Options& options,
                                     const ResearchPrompts& prompts, const Toolset& toolset,
                                     Speaker& speaker);

}  // namespace repartee
