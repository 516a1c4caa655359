#include "src/text/byte_tokenizer.h"

#include "src/base/status.h"
#include "src/text/added_tokens.h"
#include "src/text/utf8.h"

namespace repartee {
namespace {

constexpr Token kBytes = 256;

void AppendBytes(std::string_view text, Tokens& tokens) {
  for (const char byte : text) tokens.push_back(static_cast<unsigned char>(byte));
}

class ByteTokenizer final : public Tokenizer {
 public:
  explicit ByteTokenizer(const std::vector<std::string>& control_tokens) {
    for (const std::string& spelling : control_tokens) {
      controls_.Add({.spelling = spelling, .id = size_++});
    }
  }

  int size() const override { return size_; }

  absl::StatusOr<Tokens> EncodeText(std::string_view text) const override {
    RETURN_IF_ERROR(CheckUtf8(text));
    Tokens tokens;
    AppendBytes(text, tokens);
    return tokens;
  }

  absl::StatusOr<Tokens> EncodeRaw(std::string_view text) const override {
    RETURN_IF_ERROR(CheckUtf8(text));
    Tokens tokens;
    for (const AddedTokens::Segment& segment : controls_.Split(text)) {
      if (segment.token) tokens.push_back(*segment.token);
      AppendBytes(segment.text, tokens);
    }
    return tokens;
  }

  std::string Decode(std::span<const Token> tokens) const override {
    std::string bytes;
    for (const Token token : tokens) {
      if (token >= 0 && token < kBytes) bytes.push_back(static_cast<char>(token));
    }
    return RepairUtf8(DropUnfinishedUtf8(bytes));
  }

  std::optional<Token> Find(std::string_view piece) const override {
    if (const std::optional<Token> control = controls_.Find(piece)) return control;
    if (piece.size() != 1) return std::nullopt;
    return static_cast<unsigned char>(piece.front());
  }

  bool IsControl(Token token) const override { return controls_.Contains(token); }

 private:
  AddedTokens controls_;
  Token size_ = kBytes;
};

}  // namespace

std::unique_ptr<Tokenizer> MakeByteTokenizer(const std::vector<std::string>& control_tokens) {
  return std::make_unique<ByteTokenizer>(control_tokens);
}

}  // namespace repartee
