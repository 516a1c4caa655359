#include "src/text/bpe_tokenizer.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "src/base/status.h"
#include "src/text/bpe_model.h"
#include "src/text/decoder.h"
#include "src/text/normalizer.h"
#include "src/text/pre_tokenizer.h"
#include "src/text/utf8.h"

namespace repartee {
namespace {

class BpeTokenizer final : public Tokenizer {
 public:
  // Takes the vocabulary from `files`. Faults go to the status of `files.tokenizer`.
  BpeTokenizer(TokenizerFiles& files, const std::vector<AddedToken>& added)
      : normalizer_(files.tokenizer),
        pre_tokenizer_(files.tokenizer),
        model_(files.tokenizer.Object("model"), std::move(files.vocabulary), files.merges,
               pre_tokenizer_.byte_level()),
        decoder_(files.tokenizer),
        size_(model_.vocabulary().size()) {
    for (AddedToken token : added) {
      if (model_.IsSymbol(token.spelling)) {
        files.tokenizer.Fail("added_tokens",
                             absl::StrCat("holds ", Quoted(token.spelling),
                                          ", which plain text needs too; that is not implemented"));
      }
      size_ = std::max(size_, token.id + 1);
      added_.Add(token);
      if (token.normalized) token.spelling = normalizer_.Apply(token.spelling);
      if (!token.spelling.empty()) (token.normalized ? in_normalized_ : in_raw_).Add(token);
    }
  }

  int size() const override { return size_; }

  absl::StatusOr<Tokens> EncodeText(std::string_view text) const override {
    return EncodeBetween(std::nullopt, text, std::nullopt);
  }

  absl::StatusOr<Tokens> EncodeBetween(std::optional<Token> before, std::string_view text,
                                       std::optional<Token> after) const override {
    RETURN_IF_ERROR(CheckUtf8(text));
    BpeModel::Encoder encoder(model_, added_);
    Tokens tokens;
    RETURN_IF_ERROR(AppendWords(normalizer_.Apply(added_.Between(before, text, after)), !before,
                                encoder, tokens));
    return tokens;
  }

  absl::StatusOr<Tokens> EncodeRaw(std::string_view text) const override {
    RETURN_IF_ERROR(CheckUtf8(text));
    const AddedTokens none;
    BpeModel::Encoder encoder(model_, none);
    Tokens tokens;
    for (const AddedTokens::Segment& outer : in_raw_.Split(text)) {
      if (outer.token) tokens.push_back(*outer.token);
      const std::string normalized = normalizer_.Apply(outer.text);
      for (const AddedTokens::Segment& inner : in_normalized_.Split(normalized)) {
        if (inner.token) tokens.push_back(*inner.token);
        RETURN_IF_ERROR(AppendWords(inner.text, tokens.empty(), encoder, tokens));
      }
    }
    return tokens;
  }

  std::string Decode(std::span<const Token> tokens) const override {
    std::vector<std::string_view> pieces;
    for (const Token token : tokens) {
      if (!IsControl(token)) pieces.push_back(model_.vocabulary().Piece(token));
    }
    return RepairUtf8(DropUnfinishedUtf8(decoder_.Join(pieces)));
  }

  std::optional<Token> Find(std::string_view piece) const override {
    const std::optional<Token> added = added_.Find(piece);
    return added ? added : model_.vocabulary().Find(piece);
  }

  bool IsControl(Token token) const override {
    return added_.Contains(token) && token != model_.unknown();
  }

 private:
  absl::Status AppendWords(std::string_view normalized, bool at_start, BpeModel::Encoder& encoder,
                           Tokens& tokens) const {
    if (normalized.empty()) return absl::OkStatus();
    return pre_tokenizer_.ForEachWord(normalized, at_start,
                                      [&](std::string_view word) { encoder.Append(word, tokens); });
  }

  Normalizer normalizer_;
  PreTokenizer pre_tokenizer_;
  BpeModel model_;
  Decoder decoder_;
  AddedTokens added_;
  AddedTokens in_raw_, in_normalized_;  // The same tokens, by where they are looked for.
  int size_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Tokenizer>> MakeBpeTokenizer(TokenizerFiles files) {
  JsonFields& file = files.tokenizer;
  // These only add, pad or cut ids after encoding, which is the caller's business.
  file.Ignore({"post_processor", "padding", "truncation"});
  if (file.Text("version", "1.0") != "1.0") file.Refuse("version");
  if (files.vocabulary.size() == 0) file.Fail("model.vocab", "must map pieces to ids");
  ASSIGN_OR_RETURN(const std::vector<AddedToken> added,
                   ReadAddedTokens(files, files.vocabulary.size(), [&](std::string_view piece) {
                     return files.vocabulary.Find(piece);
                   }));
  auto tokenizer = std::make_unique<BpeTokenizer>(files, added);
  file.RefuseUnread();
  RETURN_IF_ERROR(file.status());
  return tokenizer;
}

}  // namespace repartee
