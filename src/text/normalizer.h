#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "src/checkpoint/json_fields.h"

namespace repartee {

// The `normalizer` of tokenizer.json. Immutable, so thread-safe.
class Normalizer {
 public:
  // Faults go to the file's status.
  explicit Normalizer(JsonFields& file);

  // `text` must be valid UTF-8.
  std::string Apply(std::string_view text) const;

 private:
  std::vector<std::function<void(std::string&)>> steps_;
};

}  // namespace repartee
