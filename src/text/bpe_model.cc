#include "src/text/bpe_model.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "src/text/byte_alphabet.h"
#include "src/text/utf8.h"

namespace repartee {

BpeModel::BpeModel(JsonFields json, Vocabulary vocabulary, const StringList& merges,
                   bool byte_level)
    : vocabulary_(std::move(vocabulary)),
      byte_level_(byte_level),
      byte_fallback_(json.Flag("byte_fallback", false)),
      fuse_unknown_(json.Flag("fuse_unk", false)),
      ignore_merges_(json.Flag("ignore_merges", false)) {
  json.Ignore({"type", "vocab", "merges", "unk_token"});
  if (json.Number("dropout", 0) != 0) json.Refuse("dropout");
  for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!json.Text(affix, "").empty()) json.Refuse(affix);
  }
  if (!json.IsList("merges")) json.Fail("merges", "must be a list");
  json.RefuseUnread();

  for (int byte = 0; byte < 256; ++byte) {
    const std::string piece =
        byte_level_ ? ToByteAlphabet(std::string(1, static_cast<char>(byte))) : FallbackPiece(byte);
    byte_ids_[byte] = byte_level_ || byte_fallback_ ? vocabulary_.Find(piece).value_or(-1) : -1;
  }
  const bool lacks_bytes = std::ranges::count(byte_ids_, -1) > 0;
  if (lacks_bytes && byte_fallback_) json.Fail("byte_fallback", "needs a piece for every byte");
  if (lacks_bytes && json.Has("unk_token")) {
    unknown_ = vocabulary_.Find(json.Text("unk_token", ""));
    if (!unknown_) json.Fail("unk_token", "is not in the vocabulary");
  }

  merges_.reserve(merges.size() / 2);
  std::string joined;
  for (size_t i = 0; i < merges.size(); i += 2) {
    const std::optional<Token> left = vocabulary_.Find(merges[i]);
    const std::optional<Token> right = vocabulary_.Find(merges[i + 1]);
    const std::optional<Token> merged =
        vocabulary_.Find(joined.assign(merges[i]).append(merges[i + 1]));
    if (!left || !right || !merged) {
      json.Fail(absl::StrCat("merges[", i / 2, "]"), "uses a piece that is not in the vocabulary");
      break;
    }
    merges_[{*left, *right}] = {.rank = static_cast<int>(i / 2), .merged = *merged};
  }
}

bool BpeModel::IsSymbol(std::string_view piece) const {
  const std::optional<Token> id = vocabulary_.Find(piece);
  if (!id) return false;
  return std::ranges::count(byte_ids_, *id) > 0 ||
         (!byte_level_ && FirstCharacter(piece).size == piece.size());
}

void BpeModel::Encoder::Push(Token id) {
  const int index = static_cast<int>(symbols_.size());
  if (index > 0) symbols_.back().next = index;
  symbols_.push_back({.id = id, .previous = index - 1, .next = -1});
}

void BpeModel::Encoder::Spell(std::string_view word) {
  symbols_.clear();
  bool after_unknown = false;
  while (!word.empty()) {
    const std::string_view unit =
        word.substr(0, model_.byte_level_ ? 1 : FirstCharacter(word).size);
    word.remove_prefix(unit.size());
    const Token id = model_.byte_level_ ? model_.byte_ids_[static_cast<unsigned char>(unit[0])]
                                        : model_.vocabulary_.Find(unit).value_or(-1);
    // With no piece, no fallback and no unknown token, the reference drops the unit.
    if (id >= 0) {
      Push(id);
    } else if (model_.byte_fallback_) {
      for (const char byte : unit) Push(model_.byte_ids_[static_cast<unsigned char>(byte)]);
    } else if (model_.unknown_ && !(after_unknown && model_.fuse_unknown_)) {
      Push(*model_.unknown_);
    }
    after_unknown = id < 0;
  }
}

void BpeModel::Encoder::Offer(int left) {
  if (left < 0) return;
  Symbol& symbol = symbols_[left];
  symbol.merge = {};
  if (symbol.next < 0) return;
  const auto found = model_.merges_.find({symbol.id, symbols_[symbol.next].id});
  if (found == model_.merges_.end() || barred_.Contains(found->second.merged)) return;
  symbol.merge = found->second;
  offers_.push(static_cast<uint64_t>(symbol.merge.rank) << 32 | static_cast<uint32_t>(left));
}

void BpeModel::Encoder::Append(std::string_view word, Tokens& tokens) {
  if (model_.ignore_merges_) {
    const std::optional<Token> whole =
        model_.vocabulary_.Find(model_.byte_level_ ? ToByteAlphabet(word) : std::string(word));
    if (whole && !barred_.Contains(*whole)) return tokens.push_back(*whole);
  }
  Spell(word);
  for (int left = 0; left < std::ssize(symbols_); ++left) Offer(left);
  while (!offers_.empty()) {
    const auto rank = static_cast<int>(offers_.top() >> 32);
    const auto index = static_cast<int>(offers_.top() & UINT32_MAX);
    offers_.pop();
    Symbol& left = symbols_[index];
    if (left.merge.rank != rank) continue;  // One of the two has been merged since the offer.

    Symbol& right = symbols_[left.next];
    left.id = left.merge.merged;
    left.next = right.next;
    if (left.next >= 0) symbols_[left.next].previous = index;
    right = {.id = -1, .previous = -1, .next = -1};
    Offer(left.previous);
    Offer(index);
  }
  for (const Symbol& symbol : symbols_) {
    if (symbol.id >= 0) tokens.push_back(symbol.id);
  }
}

}  // namespace repartee
