#include "src/dialog/wording.h"

#include <algorithm>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "src/text/utf8.h"

namespace repartee {
namespace {

constexpr size_t kShortestRepeat = 4;       // Words. Shorter phrases recur by chance.
constexpr size_t kShortestContentWord = 4;  // Bytes. Most shorter words are grammar.

std::vector<std::string> Words(std::string_view text) {
  std::string folded(text);
  for (char& c : folded) {
    c = absl::ascii_isspace(c) || absl::ascii_ispunct(c) ? ' ' : absl::ascii_tolower(c);
  }
  return absl::StrSplit(folded, ' ', absl::SkipEmpty());
}

std::set<std::string> ContentWords(std::string_view text) {
  std::set<std::string> content;
  for (std::string& word : Words(text)) {
    if (word.size() >= kShortestContentWord || absl::ascii_isdigit(word[0])) {
      content.insert(std::move(word));
    }
  }
  return content;
}

// With their signs and decimals, and without commas.
std::set<std::string> Numbers(std::string_view text) {
  const std::string plain = " " + absl::StrReplaceAll(std::string(text), {{",", ""}}) + " ";
  std::set<std::string> numbers;
  for (size_t start = 1, end = 0; start < plain.size(); start = std::max(start, end) + 1) {
    if (!absl::ascii_isdigit(plain[start])) continue;
    end = plain.find_first_not_of("0123456789.", start);
    while (plain[end - 1] == '.') --end;
    // In "9-4" the dash is no sign.
    if (plain[start - 1] == '-' && !absl::ascii_isalnum(plain[start - 2])) --start;
    numbers.insert(plain.substr(start, end - start));
  }
  return numbers;
}

size_t LongestSharedRun(const std::vector<std::string>& a, const std::vector<std::string>& b) {
  std::vector<size_t> run_ending_at(b.size() + 1);
  size_t longest = 0;
  for (const std::string& word : a) {
    for (size_t j = b.size(); j > 0; --j) {
      run_ending_at[j] = word == b[j - 1] ? run_ending_at[j - 1] + 1 : 0;
      longest = std::max(longest, run_ending_at[j]);
    }
  }
  return longest;
}

// "3." in a list, "J." in a name and "Dr." end no sentence.
bool EndsSentence(std::string_view word, bool starts_line) {
  while (word.ends_with('"') || word.ends_with(')')) word.remove_suffix(1);
  if (word.ends_with('!') || word.ends_with('?')) return true;
  if (!word.ends_with('.')) return false;
  word.remove_suffix(1);
  if (word.empty()) return false;
  if (absl::ascii_isdigit(word[0])) return !starts_line;
  const bool is_initial_or_title = absl::ascii_isupper(word[0]) && word.size() <= 3;
  return !is_initial_or_title && word.find('.') == std::string_view::npos;
}

}  // namespace

std::string_view TrimSpace(std::string_view text) {
  return TrimTrailingSpace(TrimLeadingSpace(text));
}

std::string_view WholeSentences(std::string_view text) {
  size_t keep = text.size();
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find_first_of(" \n", start), text.size());
    const bool starts_line = start == 0 || text[start - 1] == '\n';
    if (EndsSentence(text.substr(start, end - start), starts_line)) keep = end;
    start = end + 1;
  }
  return text.substr(0, keep);
}

bool Repeats(std::string_view reply, std::span<const Conversation::Turn> turns, float share) {
  const std::vector<std::string> words = Words(reply);
  if (share == 0 || words.empty()) return false;
  return std::ranges::any_of(turns, [&](const Conversation::Turn& turn) {
    const std::vector<std::string> earlier = Words(turn.text);
    if (earlier == words) return true;
    if (turn.role != ChatFormat::Role::kAssistant) return false;
    const size_t run = LongestSharedRun(words, earlier);
    return run >= kShortestRepeat && run >= share * words.size();
  });
}

bool DrawsOn(std::string_view reply, std::string_view question, std::string_view source) {
  const std::set<std::string> all = ContentWords(reply);
  std::set<std::string> added = all;
  for (const std::string& word : ContentWords(question)) added.erase(word);
  // "Yes, the shop opens on Sundays" adds nothing, and may still confirm what the source says.
  const std::set<std::string>& claim = added.empty() ? all : added;
  const std::set<std::string> known = ContentWords(source);
  const size_t supported =
      std::ranges::count_if(claim, [&](const std::string& word) { return known.contains(word); });
  return supported > 0 && 2 * supported >= claim.size();
}

bool KeepsNumbers(std::string_view reply, std::string_view answer, std::string_view given) {
  const std::set<std::string> stated = Numbers(reply), needed = Numbers(answer);
  std::set<std::string> allowed = Numbers(given);
  allowed.insert(needed.begin(), needed.end());
  return std::ranges::includes(stated, needed) && std::ranges::includes(allowed, stated);
}

}  // namespace repartee
