#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "src/checkpoint/json_fields.h"
#include "src/text/regex.h"

namespace repartee {

// The `pre_tokenizer` of tokenizer.json, which cuts text into the words that BPE works within.
// Immutable, so thread-safe.
class PreTokenizer {
 public:
  // Faults go to the file's status.
  explicit PreTokenizer(JsonFields& file);

  // Whether the vocabulary is spelled in the byte alphabet. Words stay plain bytes either way.
  bool byte_level() const { return byte_level_; }

  // `text` is valid UTF-8 and not empty. `at_start` says that no token comes before it.
  absl::Status ForEachWord(std::string_view text, bool at_start,
                           absl::FunctionRef<void(std::string_view)> visit) const {
    return RunFrom(0, text, at_start, visit);
  }

 private:
  // Every kind of step is some of these, in this order.
  struct Step {
    std::string space;   // Replaces each space.
    std::string prefix;  // Goes before a text that does not start with it.
    bool prefix_only_at_start = false;
    std::optional<Regex> split;
  };

  static Step ReadMetaspace(JsonFields& json);
  absl::Status RunFrom(size_t index, std::string_view text, bool at_start,
                       absl::FunctionRef<void(std::string_view)> visit) const;

  std::vector<Step> steps_;
  bool byte_level_ = false;
};

}  // namespace repartee
