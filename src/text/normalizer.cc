#include "src/text/normalizer.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "src/text/tokenizer_files.h"
#include "src/text/utf8.h"

namespace repartee {
namespace {

using Codes = std::vector<utf8proc_int32_t>;

constexpr auto kNfc = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);

int CombiningClass(utf8proc_int32_t code) { return utf8proc_get_property(code)->combining_class; }

Codes Decompose(std::string_view text) {
  Codes codes;
  codes.reserve(text.size());
  while (!text.empty()) {
    const Utf8Character character = FirstCharacter(text);
    text.remove_prefix(character.size);
    std::array<utf8proc_int32_t, 4> parts{};  // Unicode's longest canonical decomposition.
    const utf8proc_ssize_t count =
        utf8proc_decompose_char(character.code, parts.data(), parts.size(), kNfc, nullptr);
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
  }
  // utf8proc_decompose would order the marks too, but in quadratic time.
  for (auto run = codes.begin(); run != codes.end();) {
    run = std::find_if(run, codes.end(), CombiningClass);
    const auto end = std::find_if_not(run, codes.end(), CombiningClass);
    std::ranges::stable_sort(run, end, {}, CombiningClass);
    run = end;
  }
  return codes;
}

void ToNfc(std::string& text) {
  if (std::ranges::all_of(text, absl::ascii_isascii)) return;
  Codes codes = Decompose(text);
  text.clear();
  // utf8proc 2.8 drops U+11A7 after a Hangul syllable. It composes with nothing, so cut there.
  for (auto part = codes.begin(); part != codes.end();) {
    const auto end = std::find(part + 1, codes.end(), 0x11A7);
    const utf8proc_ssize_t count = utf8proc_normalize_utf32(&*part, end - part, kNfc);
    for (const utf8proc_int32_t code : std::span(part, count)) AppendUtf8(code, text);
    part = end;
  }
}

}  // namespace

Normalizer::Normalizer(JsonFields& file) {
  for (JsonFields& step : ReadSteps(file, "normalizer", "normalizers")) {
    const std::string type = step.Text("type", "");
    if (type == "NFC") {
      steps_.emplace_back(ToNfc);
    } else if (type == "Prepend") {
      steps_.emplace_back([prefix = step.Text("prepend", "")](std::string& text) {
        if (!text.empty()) text.insert(0, prefix);
      });
    } else if (type == "Replace") {
      steps_.emplace_back([replacement = ReadReplacement(step)](std::string& text) {
        absl::StrReplaceAll({replacement}, &text);
      });
    } else {
      step.Refuse("type");
    }
    step.RefuseUnread();
  }
}

std::string Normalizer::Apply(std::string_view text) const {
  std::string result(text);
  for (const auto& step : steps_) step(result);
  return result;
}

}  // namespace repartee
