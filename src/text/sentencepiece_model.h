// The SentencePiece library, kept apart because its header declares an absl::string_view that
// clashes with abseil's. Neither this file nor its source may include an abseil header.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "src/base/token.h"

namespace sentencepiece {
class SentencePieceProcessor;
}

namespace repartee {

// Thread-safe once loaded, and cheap to copy.
class SentencePieceModel {
 public:
  // These two return what went wrong, if anything.
  std::optional<std::string> Load(std::string_view serialized);
  std::optional<std::string> Append(std::string_view text, Tokens& tokens) const;

  int size() const;
  std::optional<Token> Find(std::string_view piece) const;

  // Every id must be under size().
  std::string Decode(const Tokens& tokens) const;
  const std::string& Piece(Token id) const;
  bool IsControl(Token id) const;
  bool IsByte(Token id) const;

 private:
  std::shared_ptr<sentencepiece::SentencePieceProcessor> processor_;
};

}  // namespace repartee
