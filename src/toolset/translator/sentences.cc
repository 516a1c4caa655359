#include "src/toolset/translator/sentences.h"

#include <re2/re2.h>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "src/toolset/retrieval/passage.h"

namespace repartee::translator {
namespace {

bool EndsSentence(const std::string& word) {
  static const LazyRE2 kEnd = {R"(.*[.?!…。？！]["'”’»)]*)"};
  static const LazyRE2 kAbbreviation = {
      R"(["'“‘(]*(?:[A-HJ-Z]|(?:\pL\.)+\pL|(?i:mrs?|ms|dr|prof|st|mt|jr|sr|sen|rep|gov|gen|mme|)"
      R"(vs|approx|nr|bzw)|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)\.)"};
  return RE2::FullMatch(word, *kEnd) && !RE2::FullMatch(word, *kAbbreviation);
}

}  // namespace

std::vector<std::string> SentencesOf(const std::string& text) {
  const std::string lines = absl::StrReplaceAll(text, {{"。", "。\n"}});
  std::vector<std::string> sentences;
  for (const absl::string_view line : absl::StrSplit(lines, absl::ByAnyChar("\r\n"))) {
    const std::vector<std::string> words =
        absl::StrSplit(retrieval::CleanText({line.data(), line.size()}), ' ', absl::SkipEmpty());
    bool open = false;
    for (const std::string& word : words) {
      if (open) {
        sentences.back().append(" ").append(word);
      } else {
        sentences.push_back(word);
      }
      open = !EndsSentence(word);
    }
  }
  return sentences;
}

}  // namespace repartee::translator
