#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

struct pcre2_real_code_8;

namespace repartee {

// A pattern from tokenizer.json, matched by PCRE2. Immutable, so thread-safe, and cheap to copy.
// Every text must be valid UTF-8.
class Regex {
 public:
  // Patterns are written for Oniguruma. Syntax that PCRE2 would read differently is refused, and so
  // is a pattern that can match nothing at all.
  static absl::StatusOr<Regex> Compile(std::string_view pattern);

  // A pattern that matches just `text`.
  static std::string Quote(std::string_view text);

  bool Finds(std::string_view text) const;
  // Visits each match and each stretch between matches, in order, until a visit fails.
  absl::Status Split(std::string_view text,
                     absl::FunctionRef<absl::Status(std::string_view)> visit) const;

 private:
  explicit Regex(pcre2_real_code_8* code);

  std::shared_ptr<const pcre2_real_code_8> code_;
};

}  // namespace repartee
