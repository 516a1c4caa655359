#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "src/base/token.h"

namespace repartee {

// A token that is found by its spelling before the rest of the text is encoded.
struct AddedToken {
  std::string spelling;
  Token id = 0;
  bool lstrip = false;       // It swallows the white space before it.
  bool rstrip = false;       // It swallows the white space after it.
  bool single_word = false;  // It is not found inside a word.
  bool normalized = false;   // It is looked for in the normalised text.
};

// Finds added tokens in text by the rules of Hugging Face's `tokenizers`. Thread-safe once built.
class AddedTokens {
 public:
  // Either a token, or text that is not empty.
  struct Segment {
    std::optional<Token> token;
    std::string_view text;
  };

  // The spelling must not be empty.
  void Add(AddedToken token);

  std::optional<Token> Find(std::string_view spelling) const;
  bool Contains(Token id) const { return by_id_.contains(id); }

  // Cuts valid UTF-8 at each token, taking the leftmost and then the longest.
  std::vector<Segment> Split(std::string_view text) const;
  // What is left of `text` between two tokens, which may swallow white space.
  std::string_view Between(std::optional<Token> before, std::string_view text,
                           std::optional<Token> after) const;

 private:
  const AddedToken* LongestAtStart(std::string_view text) const;

  absl::flat_hash_map<Token, AddedToken> by_id_;
  absl::flat_hash_map<std::string, Token> by_spelling_;
  std::array<std::vector<size_t>, 256> sizes_;  // Of the spellings, by first byte, longest first.
};

}  // namespace repartee
