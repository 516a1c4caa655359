// Judgements about a reply that need only its text. All text is valid UTF-8.
#pragma once

#include <span>
#include <string_view>

#include "src/dialog/conversation.h"

namespace repartee {

std::string_view TrimSpace(std::string_view text);

// `text` up to the end of its last finished sentence, or all of it if none is finished.
std::string_view WholeSentences(std::string_view text);

// Whether `reply` has just the words of one of `turns`, or takes `share` of its words in one run
// from one of the assistant's. Good answers often reuse most of a question, so the user's turns
// count only when copied whole. Case and punctuation are ignored. A share of 0 finds nothing.
bool Repeats(std::string_view reply, std::span<const Conversation::Turn> turns, float share);

// Whether `source` has most of the content words that `reply` adds to `question`.
bool DrawsOn(std::string_view reply, std::string_view question, std::string_view source);

// Whether `reply` has every number of `answer`, and no other that `given` lacks.
bool KeepsNumbers(std::string_view reply, std::string_view answer, std::string_view given);

}  // namespace repartee
