#include "src/text/sentencepiece_model.h"

#include <sentencepiece_processor.h>

namespace repartee {
namespace {

std::optional<std::string> Problem(const sentencepiece::util::Status& status) {
  return status.ok() ? std::nullopt : std::optional(status.ToString());
}

}  // namespace

std::optional<std::string> SentencePieceModel::Load(std::string_view serialized) {
  processor_ = std::make_shared<sentencepiece::SentencePieceProcessor>();
  return Problem(processor_->LoadFromSerializedProto(serialized));
}

std::optional<std::string> SentencePieceModel::Append(std::string_view text, Tokens& tokens) const {
  Tokens more;
  const sentencepiece::util::Status status = processor_->Encode(text, &more);
  tokens.insert(tokens.end(), more.begin(), more.end());
  return Problem(status);
}

int SentencePieceModel::size() const { return processor_->GetPieceSize(); }

std::optional<Token> SentencePieceModel::Find(std::string_view piece) const {
  if (piece.empty()) return std::nullopt;
  const Token id = processor_->PieceToId(piece);  // The unknown token's if there is no such piece.
  return Piece(id) == piece ? std::optional(id) : std::nullopt;
}

std::string SentencePieceModel::Decode(const Tokens& tokens) const {
  return processor_->DecodeIds(tokens);
}

const std::string& SentencePieceModel::Piece(Token id) const { return processor_->IdToPiece(id); }
bool SentencePieceModel::IsControl(Token id) const { return processor_->IsControl(id); }
bool SentencePieceModel::IsByte(Token id) const { return processor_->IsByte(id); }

}  // namespace repartee
