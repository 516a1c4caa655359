#include "src/text/sentencepiece_tokenizer.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "src/base/files.h"
#include "src/base/status.h"
#include "src/text/byte_alphabet.h"
#include "src/text/sentencepiece_model.h"
#include "src/text/utf8.h"

namespace repartee {
namespace {

// From sentencepiece_model.proto. The library installs no header for its messages, and a second
// protobuf cannot safely be linked beside it, so the few fields needed are read here.
constexpr uint64_t kPiecesTag = 1 << 3 | 2, kSelfTestTag = 4 << 3 | 2, kPieceTypeTag = 3 << 3;
constexpr uint64_t kNormal = 1, kControl = 3, kUserDefined = 4;

uint64_t TakeVarint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7Fu} << shift;
    if (byte < 0x80) break;
  }
  return value;
}

void AppendVarint(uint64_t value, std::string& bytes) {
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  bytes += static_cast<char>(value);
}

struct Field {
  uint64_t tag = 0, number = 0;
  std::string_view payload, whole;
};

Field TakeField(std::string_view& message) {
  const std::string_view start = message;
  Field field{.tag = TakeVarint(message)};
  const uint64_t wire_type = field.tag & 7;
  if (wire_type == 0 || wire_type == 2) field.number = TakeVarint(message);
  const uint64_t size = wire_type == 2 ? field.number : wire_type == 1 ? 8 : wire_type == 5 ? 4 : 0;
  field.payload = message.substr(0, size);
  message.remove_prefix(field.payload.size());
  field.whole = start.substr(0, start.size() - message.size());
  return field;
}

uint64_t PieceType(std::string_view piece) {
  uint64_t type = kNormal;
  while (!piece.empty()) {
    const Field field = TakeField(piece);
    if (field.tag == kPieceTypeTag) type = field.number;
  }
  return type;
}

// The library always finds user-defined symbols in text, even in text that only normalises to one.
// This makes them, and added tokens, control symbols, which it never finds. Nothing if none is
// there.
std::optional<std::string> WithOnlyPlainPieces(std::string_view model, const AddedTokens& added) {
  std::string result;
  bool changed = false;
  for (Token id = 0; !model.empty();) {
    const Field field = TakeField(model);
    if (field.tag == kSelfTestTag) continue;  // Its expected ids may no longer hold.
    const uint64_t type = field.tag == kPiecesTag ? PieceType(field.payload) : 0;
    if (type == kUserDefined || (type == kNormal && added.Contains(id))) {
      changed = true;
      AppendVarint(kPiecesTag, result);
      AppendVarint(field.payload.size() + 2, result);
      result += field.payload;
      AppendVarint(kPieceTypeTag, result);  // The last value of a field wins.
      AppendVarint(kControl, result);
    } else {
      result += field.whole;
    }
    if (field.tag == kPiecesTag) ++id;
  }
  return changed ? std::optional(std::move(result)) : std::nullopt;
}

absl::Status Check(const std::optional<std::string>& problem, const std::string& failure) {
  if (!problem) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(failure, ": ", RepairUtf8(*problem)));
}

class SentencePieceTokenizer final : public Tokenizer {
 public:
  SentencePieceTokenizer(SentencePieceModel raw, SentencePieceModel plain, AddedTokens added,
                         int size)
      : raw_(std::move(raw)), plain_(std::move(plain)), added_(std::move(added)), size_(size) {}

  int size() const override { return size_; }

  absl::StatusOr<Tokens> EncodeText(std::string_view text) const override {
    RETURN_IF_ERROR(CheckUtf8(text));
    Tokens tokens;
    RETURN_IF_ERROR(Check(plain_.Append(text, tokens), "cannot encode the text"));
    return tokens;
  }

  absl::StatusOr<Tokens> EncodeBetween(std::optional<Token> before, std::string_view text,
                                       std::optional<Token> after) const override {
    return EncodeText(added_.Between(before, text, after));
  }

  absl::StatusOr<Tokens> EncodeRaw(std::string_view text) const override {
    RETURN_IF_ERROR(CheckUtf8(text));
    Tokens tokens;
    for (const AddedTokens::Segment& segment : added_.Split(text)) {
      if (segment.token) tokens.push_back(*segment.token);
      RETURN_IF_ERROR(Check(raw_.Append(segment.text, tokens), "cannot encode the text"));
    }
    return tokens;
  }

  std::string Decode(std::span<const Token> tokens) const override {
    Tokens kept;
    std::string last_bytes;
    for (const Token token : tokens) {
      if (!InModel(token) || plain_.IsControl(token)) continue;
      kept.push_back(token);
      const std::optional<char> byte = FallbackByte(plain_.Piece(token));
      if (byte && plain_.IsByte(token)) {
        last_bytes += *byte;
      } else {
        last_bytes.clear();
      }
    }
    kept.resize(kept.size() - (last_bytes.size() - DropUnfinishedUtf8(last_bytes).size()));
    return RepairUtf8(plain_.Decode(kept));
  }

  std::optional<Token> Find(std::string_view piece) const override {
    const std::optional<Token> added = added_.Find(piece);
    return added ? added : raw_.Find(piece);
  }

  bool IsControl(Token token) const override {
    return InModel(token) ? plain_.IsControl(token) : added_.Contains(token);
  }

 private:
  bool InModel(Token token) const { return token >= 0 && token < plain_.size(); }

  SentencePieceModel raw_;    // As the file has it.
  SentencePieceModel plain_;  // For EncodeText.
  AddedTokens added_;
  int size_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Tokenizer>> MakeSentencePieceTokenizer(
    const std::filesystem::path& path, TokenizerFiles& files) {
  // With either off, transformers puts spaces in other places than the library does.
  for (const char* setting : {"legacy", "add_prefix_space"}) {
    if (files.config.Flag(setting, true)) continue;
    files.config.Fail(setting, "is false, which is only implemented for BPE in tokenizer.json");
  }
  ASSIGN_OR_RETURN(const std::string serialized, ReadFile(path));
  const std::string not_a_model = absl::StrCat(path.string(), " is not a SentencePiece model");
  SentencePieceModel raw;
  RETURN_IF_ERROR(Check(raw.Load(serialized), not_a_model));

  int size = raw.size();
  ASSIGN_OR_RETURN(
      const std::vector<AddedToken> declared,
      ReadAddedTokens(files, size, [&](std::string_view piece) { return raw.Find(piece); }));
  AddedTokens added;
  for (const AddedToken& token : declared) {
    size = std::max(size, token.id + 1);
    added.Add(token);
  }

  SentencePieceModel plain = raw;
  if (const std::optional<std::string> changed = WithOnlyPlainPieces(serialized, added)) {
    RETURN_IF_ERROR(Check(plain.Load(*changed), not_a_model));
  }
  return std::make_unique<SentencePieceTokenizer>(std::move(raw), std::move(plain),
                                                  std::move(added), size);
}

}  // namespace repartee
