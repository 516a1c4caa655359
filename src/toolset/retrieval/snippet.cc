#include "src/toolset/retrieval/snippet.h"

#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "src/toolset/retrieval/passage.h"

namespace repartee::retrieval {
namespace {

struct Match {
  size_t offset;  // In the text without marks.
  std::string word;
};

}  // namespace

std::string ChooseSnippet(std::string_view marked_text, size_t max_bytes) {
  std::string text;
  std::vector<Match> matches;
  for (const char c : marked_text) {
    if (c == kMatchStart) {
      matches.push_back({text.size()});
    } else if (c != kMatchEnd) {
      text += c;
    } else if (!matches.empty()) {
      matches.back().word = absl::AsciiStrToLower(text.substr(matches.back().offset));
    }
  }
  if (text.size() <= max_bytes) return text;

  const std::vector<std::string_view> sentences = SplitSentences(text, max_bytes);
  std::string_view best;
  size_t most_words = 0;
  for (auto first = sentences.begin(); first != sentences.end(); ++first) {
    const size_t start = first->data() - text.data();
    size_t size = 0;
    for (auto next = first; next != sentences.end() && size + next->size() <= max_bytes; ++next) {
      size += next->size();
    }
    std::set<std::string_view> words;
    for (const Match& match : matches) {
      if (match.offset >= start && match.offset < start + size) words.insert(match.word);
    }
    if (best.empty() || words.size() > most_words) {
      best = std::string_view(text).substr(start, size);
      most_words = words.size();
    }
  }
  return std::string(best);
}

}  // namespace repartee::retrieval
