#include "src/toolset/retrieval/passage.h"

#include <re2/re2.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "src/base/status.h"
#include "src/text/utf8.h"

namespace repartee::retrieval {
namespace {

// A paragraph shorter than this, such as a heading, stays with the next however long that is.
constexpr size_t kMinBytes = 100;

bool IsBlank(int code) { return code <= ' ' || (code >= 0x7f && code <= 0xa0) || code == 0xfeff; }

// The length of the first sentence, with the space after it.
size_t SentenceSize(std::string_view text) {
  for (size_t space = text.find(' ', 1); space < text.size() - 1;
       space = text.find(' ', space + 1)) {
    const char last = text[space - 1];
    const bool initial = space >= 2 && absl::ascii_isupper(text[space - 2]);
    if ((last == '?' || last == '!' || (last == '.' && !initial)) &&
        !absl::ascii_islower(text[space + 1])) {
      return space + 1;
    }
  }
  return text.size();
}

void AppendAfterSpace(std::string& text, std::string_view more) {
  if (!text.empty() && !more.empty()) text += ' ';
  text += more;
}

}  // namespace

std::string CleanText(std::string_view bytes) {
  static const LazyRE2 kColourCode = {R"(\x1b\[[\d;]*[A-Za-z])"};
  std::string repaired = RepairUtf8(bytes);
  RE2::GlobalReplace(&repaired, *kColourCode, "");
  std::string clean;
  clean.reserve(repaired.size());
  for (std::string_view rest = repaired; !rest.empty();) {
    const Utf8Character character = FirstCharacter(rest);
    if (!IsBlank(character.code)) {
      clean += rest.substr(0, character.size);
    } else if (!clean.empty() && clean.back() != ' ') {
      clean += ' ';
    }
    rest.remove_prefix(character.size);
  }
  if (clean.ends_with(' ')) clean.pop_back();
  return clean;
}

std::vector<std::string_view> SplitSentences(std::string_view text, size_t max_bytes) {
  std::vector<std::string_view> sentences;
  while (!text.empty()) {
    const std::string_view window = TruncateUtf8(text, max_bytes);
    if (window.empty()) break;  // The limit is under one character.
    size_t size = SentenceSize(window);
    if (size == window.size() && size < text.size()) {
      if (const size_t space = window.rfind(' '); space != std::string_view::npos) size = space + 1;
    }
    sentences.push_back(text.substr(0, size));
    text.remove_prefix(size);
  }
  return sentences;
}

absl::Status PassageSplitter::StartSection(std::string_view id, std::string_view title,
                                           std::string_view url) {
  RETURN_IF_ERROR(EndSection());
  if (std::max(id.size(), url.size()) > kMaxLabelBytes) {
    return absl::OutOfRangeError("an id or URL is over " + std::to_string(kMaxLabelBytes) +
                                 " bytes");
  }
  passage_ = {.id = CleanText(id),
              .title = std::string(TruncateUtf8(CleanText(title), kMaxTitleBytes)),
              .url = CleanText(url)};
  return absl::OkStatus();
}

absl::Status PassageSplitter::AddText(std::string_view bytes) {
  AppendAfterSpace(paragraph_, CleanText(bytes));
  if (paragraph_.size() <= kMaxBytes) return absl::OkStatus();
  // Whole passages leave now, cut at half the limit so that the remainder is seldom a scrap.
  std::string_view rest = paragraph_;
  for (const std::string_view sentence : SplitSentences(paragraph_, kMaxBytes / 2)) {
    if (passage_.text.size() + sentence.size() >= kMaxBytes / 2) RETURN_IF_ERROR(Flush());
    if (passage_.text.empty() && rest.size() <= kMaxBytes) break;
    if (rest.size() == paragraph_.size() && !passage_.text.empty()) passage_.text += ' ';
    passage_.text += sentence;
    rest.remove_prefix(sentence.size());
  }
  paragraph_.erase(0, paragraph_.size() - rest.size());
  return absl::OkStatus();
}

absl::Status PassageSplitter::EndParagraph() {
  const size_t limit = passage_.text.size() < kMinBytes ? kMaxBytes : kJoinedBytes;
  if (passage_.text.size() + 1 + paragraph_.size() > limit) RETURN_IF_ERROR(Flush());
  AppendAfterSpace(passage_.text, paragraph_);
  paragraph_.clear();
  return absl::OkStatus();
}

absl::Status PassageSplitter::EndSection() {
  RETURN_IF_ERROR(EndParagraph());
  return Flush();
}

absl::Status PassageSplitter::Flush() {
  if (passage_.text.ends_with(' ')) passage_.text.pop_back();
  if (!passage_.text.empty()) RETURN_IF_ERROR(sink_(passage_));
  passage_.text.clear();
  return absl::OkStatus();
}

}  // namespace repartee::retrieval
