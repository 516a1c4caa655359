#include "src/text/decoder.h"

#include "absl/strings/str_replace.h"
#include "src/text/byte_alphabet.h"
#include "src/text/tokenizer_files.h"

namespace repartee {

Decoder::Decoder(JsonFields& file) {
  std::vector<JsonFields> steps = ReadSteps(file, "decoder", "decoders");
  if (steps.empty()) file.Refuse("decoder");
  // Either ByteLevel alone, or some of Replace, ByteFallback, Fuse and Strip, in that order.
  bool fused = false;
  for (JsonFields& step : steps) {
    const std::string type = step.Text("type", "");
    if (type == "ByteLevel" && steps.size() == 1) {
      byte_level_ = true;
    } else if (type == "Replace" && !byte_fallback_ && !fused) {
      replacements_.push_back(ReadReplacement(step));
    } else if (type == "ByteFallback" && !fused) {
      byte_fallback_ = true;
    } else if (type == "Fuse") {
      fused = true;
    } else if (type == "Strip" && fused && strip_.empty()) {
      if (step.Number("start", 0) > 1) step.Refuse("start");
      if (step.Number("stop", 0) != 0) step.Refuse("stop");
      if (step.Number("start", 0) == 1) strip_ = step.Text("content", "");
    } else {
      step.Refuse("type");
    }
  }
}

std::string Decoder::Join(const std::vector<std::string_view>& pieces) const {
  std::string bytes;
  for (const std::string_view spelling : pieces) {
    std::string piece(spelling);
    if (byte_level_) piece = FromByteAlphabet(piece).value_or(piece);
    for (const auto& replacement : replacements_) absl::StrReplaceAll({replacement}, &piece);
    if (const std::optional<char> byte = FallbackByte(piece); byte && byte_fallback_) piece = *byte;
    bytes += piece;
  }
  if (bytes.starts_with(strip_)) bytes.erase(0, strip_.size());
  return bytes;
}

}  // namespace repartee
