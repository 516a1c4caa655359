// From a request's turns to a prompt that fits the window.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "repartee/v1/dialog.pb.h"
#include "src/base/token.h"
#include "src/dialog/chat_format.h"

namespace repartee {

// Views of the request's and the role's strings, which must outlive it.
struct Conversation {
  struct Turn {
    ChatFormat::Role role;
    std::string_view text;
  };

  std::optional<std::string_view> system;
  std::vector<Turn> opening;  // The role's.
  std::vector<Turn> turns;    // At least one. The last is the user's.
  std::string last_field;     // Where the request holds the last turn, such as "context[2]".
};

// Exactly one of the two lists must be given.
absl::StatusOr<Conversation> ReadConversation(
    const google::protobuf::RepeatedPtrField<std::string>& context,
    const google::protobuf::RepeatedPtrField<v1::Message>& messages);

// A role's turns, of which the last must be the assistant's.
absl::StatusOr<std::vector<Conversation::Turn>> ReadOpening(
    const google::protobuf::RepeatedPtrField<v1::Message>& messages);

struct Prompt {
  Tokens tokens;           // Up to where the reply starts.
  size_t last_turn_start;  // In `tokens`.
  int dropped_turns;
};

// Leaves at least `reserved` tokens of `window` free, by dropping the oldest turns after the
// opening. It drops a quarter of the room at a time, so a growing conversation keeps its cached
// start for many turns.
absl::StatusOr<Prompt> FitPrompt(const Conversation& conversation, const ChatFormat& format,
                                 int window, int reserved);

// The tokens that follow a prompt when the model says `text`.
absl::StatusOr<Tokens> ReplyTokens(std::string_view text, const ChatFormat& format);

}  // namespace repartee
