// What the engine is asked to do, in token ids. One request holds a whole sample-and-score turn,
// so that scoring can read the keys that sampling left.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "src/base/token.h"

namespace repartee {

struct Sampling {
  int count = 0;  // Branches to sample.
  int max_tokens = 0;
  int top_k = 40;
  float top_p = 1;
  float temperature = 1;  // 0 is greedy.
  uint64_t seed = 0;
  Tokens stop_tokens;
};

// Tokens appended after a branch, and the tokens whose log-probabilities are read after them.
// Probes do not see each other.
struct Probe {
  Tokens tokens;  // At least one.
  Tokens labels;
  // In place of both: one row, which the model's adapter rates for this attribute. The rating is
  // given as two labels, yes and no. A request's probes all have an attribute, or none has.
  std::optional<int> attribute;

  int rows() const { return attribute ? 1 : static_cast<int>(tokens.size()); }
};

struct Request {
  Tokens prompt;  // At least one token.
  Sampling sampling;
  std::vector<Tokens> given;  // Branches to score as they are. One may be empty.
  Tokens probe_stem;          // Comes between each branch and its probes, and is computed once.
  std::vector<Probe> probes;  // Each is applied to every branch.
  std::string cache_scope;    // Requests share cached prefixes only within a scope.
};

struct BranchResult {
  absl::Status status;   // Not OK when this branch's logits were not finite.
  Tokens tokens;         // Without the stop token, which probes do not see either.
  bool stopped = false;  // A stop token ended it, not the length limit.
  // One for each token, then one for the stop token if there was one.
  std::vector<float> log_probabilities;
  std::vector<std::vector<float>> label_log_probabilities;  // [probe][label]
};

struct Response {
  std::vector<BranchResult> branches;  // The sampled ones, then the given ones.
  int cached_tokens = 0;               // Of the prompt.
  // Consecutive stretches of wall time. Sampling ends with the last branch's last draw.
  std::chrono::duration<double> queued{}, prefill{}, sampling{}, scoring{};
};

}  // namespace repartee
