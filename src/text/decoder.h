#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "src/checkpoint/json_fields.h"

namespace repartee {

// The `decoder` of tokenizer.json. Immutable, so thread-safe.
class Decoder {
 public:
  // Faults go to the file's status.
  explicit Decoder(JsonFields& file);

  // The bytes that `pieces` stand for, which need not be valid UTF-8.
  std::string Join(const std::vector<std::string_view>& pieces) const;

 private:
  bool byte_level_ = false;
  std::vector<std::pair<std::string, std::string>> replacements_;
  bool byte_fallback_ = false;
  std::string strip_;  // Removed once from the start.
};

}  // namespace repartee
