#include "src/toolset/translator/languages.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace repartee::translator {
namespace {

// With their ISO 639 codes.
constexpr const char* kCommon =
    "Afrikaans:af,Albanian:sq,Amharic:am,Arabic:ar,Armenian:hy,Azerbaijani:az,Basque:eu,"
    "Belarusian:be,Bengali:bn,Bosnian:bs,Brazilian Portuguese:pt,Bulgarian:bg,Burmese:my,"
    "Cantonese:yue,Catalan:ca,Chinese:zh,Croatian:hr,Czech:cs,Danish:da,Dutch:nl,English:en,"
    "Esperanto:eo,Estonian:et,Farsi:fa,Filipino:fil,Finnish:fi,French:fr,Galician:gl,Georgian:ka,"
    "German:de,Greek:el,Gujarati:gu,Haitian Creole:ht,Hausa:ha,Hawaiian:haw,Hebrew:he,Hindi:hi,"
    "Hungarian:hu,Icelandic:is,Igbo:ig,Indonesian:id,Irish:ga,Italian:it,Japanese:ja,Javanese:jv,"
    "Kannada:kn,Kazakh:kk,Khmer:km,Korean:ko,Kurdish:ku,Lao:lo,Latin:la,Latvian:lv,Lithuanian:lt,"
    "Macedonian:mk,Malay:ms,Malayalam:ml,Maltese:mt,Mandarin:zh,Maori:mi,Marathi:mr,Mongolian:mn,"
    "Nepali:ne,Norwegian:no,Pashto:ps,Persian:fa,Polish:pl,Portuguese:pt,Punjabi:pa,Romanian:ro,"
    "Russian:ru,Sanskrit:sa,Scottish Gaelic:gd,Serbian:sr,Sinhala:si,Slovak:sk,Slovenian:sl,"
    "Somali:so,Spanish:es,Swahili:sw,Swedish:sv,Tagalog:fil,Tamil:ta,Telugu:te,Thai:th,Turkish:tr,"
    "Ukrainian:uk,Urdu:ur,Uzbek:uz,Vietnamese:vi,Welsh:cy,Xhosa:xh,Yiddish:yi,Yoruba:yo,Zulu:zu";

Language Parse(absl::string_view entry) {
  std::pair<std::string, std::string> parts = absl::StrSplit(entry, absl::MaxSplits(':', 1));
  absl::StripAsciiWhitespace(&parts.first);
  absl::StripAsciiWhitespace(&parts.second);
  return {parts.first, parts.second};
}

auto Named(const std::string& name) {
  return [&name](const Language& language) { return absl::EqualsIgnoreCase(language.name, name); };
}

}  // namespace

Languages::Languages() {
  for (const absl::string_view entry : absl::StrSplit(kCommon, ',')) all_.push_back(Parse(entry));
}

absl::StatusOr<Language> Languages::Declare(const std::string& entry) {
  const Language given = Parse(entry);
  if (!given.name.empty() && !given.code.empty()) {
    std::erase_if(all_, Named(given.name));
    all_.push_back(given);
  }
  Language language = Find(given.name);
  if (!language.code.empty()) return language;
  return absl::InvalidArgumentError(absl::StrCat(
      "\"", entry, "\" is not the English name of a common language; write it as NAME:CODE"));
}

Language Languages::Find(const std::string& name) const {
  const auto found = std::ranges::find_if(all_, Named(name));
  return found == all_.end() ? Language{name} : *found;
}

}  // namespace repartee::translator
