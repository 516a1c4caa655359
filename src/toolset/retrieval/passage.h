#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace repartee::retrieval {

// The unit that retrieval ranks.
struct Passage {
  std::string id;  // The user's own, if the source gives one.
  std::string title;
  std::string url;
  std::string text;
};

using PassageSink = std::function<absl::Status(const Passage&)>;

// Valid UTF-8 on one line, without terminal colour codes. Each run of spaces and control
// characters becomes one space.
std::string CleanText(std::string_view bytes);

// Cuts clean text into sentences, and one over `max_bytes` further, between words if it can.
// The pieces keep their trailing spaces, so that together they are `text`.
std::vector<std::string_view> SplitSentences(std::string_view text, size_t max_bytes);

// Turns a stream of text into passages of a useful size: it joins short paragraphs and cuts long
// ones between sentences. It holds little more than one passage at a time.
class PassageSplitter {
 public:
  static constexpr size_t kJoinedBytes = 600;
  static constexpr size_t kMaxBytes = 2000;
  static constexpr size_t kMaxTitleBytes = 200;
  static constexpr size_t kMaxLabelBytes = 4096;  // For an id or a URL, which is useless once cut.

  explicit PassageSplitter(PassageSink sink) : sink_(std::move(sink)) {}

  // Ends the section before. The passages that follow take the id, title and URL given.
  absl::Status StartSection(std::string_view id, std::string_view title, std::string_view url);
  // Continues the paragraph, after a space.
  absl::Status AddText(std::string_view bytes);
  absl::Status EndParagraph();
  absl::Status EndSection();

 private:
  absl::Status Flush();

  PassageSink sink_;
  Passage passage_;  // Its text is finished paragraphs that were not sent yet.
  std::string paragraph_;
};

}  // namespace repartee::retrieval
