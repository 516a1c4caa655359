#include "src/text/added_tokens.h"

#include <algorithm>
#include <functional>

#include "src/text/regex.h"
#include "src/text/utf8.h"

namespace repartee {
namespace {

bool TouchesWord(std::string_view before, std::string_view after) {
  static const Regex word = *Regex::Compile(R"([\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}])");
  return (!before.empty() &&
          word.Finds(before.substr(before.size() - LastCharacter(before).size))) ||
         (!after.empty() && word.Finds(after.substr(0, FirstCharacter(after).size)));
}

}  // namespace

void AddedTokens::Add(AddedToken token) {
  std::vector<size_t>& sizes = sizes_[static_cast<unsigned char>(token.spelling.front())];
  const size_t size = token.spelling.size();
  const auto place = std::ranges::lower_bound(sizes, size, std::greater());
  if (place == sizes.end() || *place != size) sizes.insert(place, size);
  const Token id = token.id;
  by_spelling_[token.spelling] = id;
  by_id_[id] = std::move(token);
}

std::optional<Token> AddedTokens::Find(std::string_view spelling) const {
  const auto found = by_spelling_.find(absl::string_view(spelling.data(), spelling.size()));
  return found == by_spelling_.end() ? std::nullopt : std::optional(found->second);
}

const AddedToken* AddedTokens::LongestAtStart(std::string_view text) const {
  for (const size_t size : sizes_[static_cast<unsigned char>(text.front())]) {
    if (const std::optional<Token> id = Find(text.substr(0, size))) return &by_id_.at(*id);
  }
  return nullptr;
}

std::vector<AddedTokens::Segment> AddedTokens::Split(std::string_view text) const {
  std::vector<Segment> segments;
  size_t done = 0;  // May run ahead of `at`, over swallowed white space.
  for (size_t at = 0; at < text.size();) {
    const AddedToken* token = LongestAtStart(text.substr(at));
    const size_t begin = at;
    at += token != nullptr ? token->spelling.size() : 1;
    if (token == nullptr) continue;
    if (token->single_word && TouchesWord(text.substr(0, begin), text.substr(at))) continue;

    std::string_view before = done < begin ? text.substr(done, begin - done) : "";
    if (token->lstrip) before = TrimTrailingSpace(before);
    if (!before.empty()) segments.push_back({.text = before});
    segments.push_back({.token = token->id});
    done =
        token->rstrip ? text.size() - TrimLeadingSpace(text.substr(std::max(at, done))).size() : at;
  }
  if (done < text.size()) segments.push_back({.text = text.substr(done)});
  return segments;
}

std::string_view AddedTokens::Between(std::optional<Token> before, std::string_view text,
                                      std::optional<Token> after) const {
  if (before && Contains(*before) && by_id_.at(*before).rstrip) text = TrimLeadingSpace(text);
  if (after && Contains(*after) && by_id_.at(*after).lstrip) text = TrimTrailingSpace(text);
  return text;
}

}  // namespace repartee
