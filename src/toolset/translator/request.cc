#include "src/toolset/translator/request.h"

#include <re2/re2.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "src/text/utf8.h"

namespace repartee::translator {
namespace {

enum class Sign {
  kVerb,       // It asks for a translation, even into a language that is not known.
  kClear,      // It does when the language is known.
  kAmbiguous,  // It may also be a question about the language.
};

struct Phrasing {
  const char* pattern;  // A space stands for any run of them.
  Sign sign;
};

// The first that matches is taken.
constexpr Phrasing kPhrasings[] = {
    {"translate{this}(?: from)? {source} (?:in)?to {target}[:,]? {text}", Sign::kVerb},
    {"translate{this} (?:into|to|in) {target}(?: from {source})?[:,]? {text}", Sign::kVerb},
    {"{translate} {text},? from {source} (?:in)?to {target}{end}", Sign::kVerb},
    {"{translate} {text},? (?:into|to|in) {target}(?: from {source})?{end}", Sign::kVerb},
    {"(?:how (?:(?:do|would|can|should) (?:you|i|we|one)|to) )?say {text},? in {target}{end}",
     Sign::kVerb},
    {"what does {text} mean in {target}{end}", Sign::kClear},
    // A small model's query may run on into its own guess.
    {"(?:the )?{target} word for {text} is .*", Sign::kClear},
    {"(?:{what} )?(?:the )?{target} (?:word|phrase|translation) (?:for|of) {text}\\??",
     Sign::kClear},
    {"{what} (?:the )?{target} for {text}\\??", Sign::kClear},
    {"(?:{what} )?{text},? from {source} (?:in)?to {target}{end}", Sign::kAmbiguous},
    {"(?:{what} )?{text},? in(?:to)? {target}{end}", Sign::kAmbiguous},
};

std::shared_ptr<const RE2> Compile(const char* pattern, const std::string& language) {
  const std::string expanded = absl::StrReplaceAll(
      absl::StrCat("(?is)(?:(?:can|could|would) you )?(?:please,? )?(?:tell me )?", pattern),
      {{" ", R"(\s+)"},
       {"{text}", R"((?P<text>\S.*?))"},
       {"{source}", absl::StrCat("(?P<source>", language, ")")},
       {"{target}", absl::StrCat("(?P<target>", language, ")")},
       {"{translate}", R"((?:translate:?|translation\s+of))"},
       {"{this}", R"((?:\s+(?:this|the\s+following)(?:\s+(?:text|sentence|phrase|word))?)?)"},
       {"{what}", R"(what(?:\s+is|['’]s))"},
       {"{end}", R"((?:,?\s+(?:please|for\s+me))*[\s?.!]*)"}});
  return std::make_shared<RE2>(expanded);
}

// Whether "`text` in French" is more likely about French, as in "books written in French".
bool IsAboutLanguage(const std::string& text) {
  static const LazyRE2 kSigns = {
      R"((?i)\b(?:available|fluen(?:t|cy)|written|spoken|published|printed|taught|sung|offered|)"
      R"(supported|interested|used|degree|major(?:ed|ing)?|speak(?:s|ing)?|talk|chat|reply|answer|)"
      R"(respond|write|translated|are there|is there|exists?)$|)"
      R"(\b(?:how many|longest|shortest|most common|grammar|alphabet|plurals?|genders?|nouns?|)"
      R"(verbs?|adjectives?|pronouns?|vowels?|tenses|subjunctive|conjugat\w+|manuals?|)"
      R"(documentation|subtitles)\b[^.?!]*$)"};
  return RE2::PartialMatch(text, *kSigns);
}

bool RemoveQuotes(std::string& text) {
  static const LazyRE2 kQuoted = {
      R"((?is)(?:the\s+(?:word|phrase|sentence)\s+)?["'“‘«„`](.*?),?["'”’»“`]\.?)"};
  std::string inside;
  if (!RE2::FullMatch(text, *kQuoted, &inside)) return false;
  text = std::move(inside);
  return true;
}

std::optional<Request> Match(const RE2& expression, std::string_view query) {
  std::vector<re2::StringPiece> groups(expression.NumberOfCapturingGroups() + 1);
  if (!expression.Match({query.data(), query.size()}, 0, query.size(), RE2::ANCHOR_BOTH,
                        groups.data(), groups.size())) {
    return std::nullopt;
  }
  const auto group = [&](const char* name) {
    const auto found = expression.NamedCapturingGroups().find(name);
    if (found == expression.NamedCapturingGroups().end()) return std::string();
    return std::string(groups[found->second].begin(), groups[found->second].end());
  };
  return Request{group("text"), group("source"), group("target")};
}

}  // namespace

RequestParser::RequestParser(const Languages& languages) {
  const std::string known = absl::StrJoin(
      languages.all(), "|",
      [](std::string* out, const Language& language) { *out += RE2::QuoteMeta(language.name); });
  for (const Phrasing& phrasing : kPhrasings) {
    patterns_.push_back({Compile(phrasing.pattern, known), phrasing.sign == Sign::kAmbiguous});
  }
  for (const Phrasing& phrasing : kPhrasings) {
    if (phrasing.sign != Sign::kVerb) continue;
    patterns_.push_back({Compile(phrasing.pattern, "(?-i:[A-Z][a-z]{2,20})")});
  }
}

std::optional<Request> RequestParser::Parse(std::string_view query) const {
  const std::string repaired = RepairUtf8(query);
  const std::string_view trimmed = TrimLeadingSpace(TrimTrailingSpace(repaired));
  for (const Pattern& pattern : patterns_) {
    std::optional<Request> request = Match(*pattern.expression, trimmed);
    if (!request) continue;
    const bool quoted = RemoveQuotes(request->text);
    if (pattern.ambiguous && !quoted && IsAboutLanguage(request->text)) return std::nullopt;
    return request;
  }
  return std::nullopt;
}

}  // namespace repartee::translator
