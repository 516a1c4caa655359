#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "src/base/token.h"

namespace repartee {

// Immutable, so thread-safe. No call adds a token of its own, such as BOS.
class Tokenizer {
 public:
  virtual ~Tokenizer() = default;

  // One more than the highest id.
  virtual int size() const = 0;

  // Encodes text as text: nothing in it becomes a control or added token. For whatever a user, a
  // document or a model wrote. Invalid UTF-8 is INVALID_ARGUMENT.
  virtual absl::StatusOr<Tokens> EncodeText(std::string_view text) const = 0;
  // Encodes as the reference tokenizer does, so the spelling of an added token gives that token.
  virtual absl::StatusOr<Tokens> EncodeRaw(std::string_view text) const = 0;
  // EncodeText for text that stands between these control tokens, which are not returned. Some
  // tokenizers drop the space beside a control token, or put one only at the very start.
  virtual absl::StatusOr<Tokens> EncodeBetween(std::optional<Token> /*before*/,
                                               std::string_view text,
                                               std::optional<Token> /*after*/) const {
    return EncodeText(text);
  }

  // Valid UTF-8 without control tokens. An unfinished last character is dropped, and other bad
  // bytes become U+FFFD.
  virtual std::string Decode(std::span<const Token> tokens) const = 0;

  // The id of the one token spelled `piece`, such as "<|im_end|>".
  virtual std::optional<Token> Find(std::string_view piece) const = 0;
  // Whether `token` is a control or added token, which EncodeText never gives.
  virtual bool IsControl(Token token) const = 0;
};

// Loads the tokenizer of a checkpoint folder: BPE from tokenizer.json, else SentencePiece.
absl::StatusOr<std::unique_ptr<Tokenizer>> LoadTokenizer(const std::filesystem::path& folder);

}  // namespace repartee
