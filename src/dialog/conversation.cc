#include "src/dialog/conversation.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "src/base/status.h"
#include "src/dialog/call_limits.h"
#include "src/dialog/tokens.h"
#include "src/text/utf8.h"

namespace repartee {
namespace {

using Role = ChatFormat::Role;

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

absl::StatusOr<Role> ReadRole(const v1::Message& message, int index) {
  const std::string role = absl::AsciiStrToLower(message.role());
  if (role == "user") return Role::kUser;
  if (role == "assistant") return Role::kAssistant;
  if (role == "system" && index == 0) return Role::kSystem;
  return Invalid("messages[", index,
                 R"(].role must be "user" or "assistant"; the first may also be "system")");
}

}  // namespace

absl::StatusOr<Conversation> ReadConversation(
    const google::protobuf::RepeatedPtrField<std::string>& context,
    const google::protobuf::RepeatedPtrField<v1::Message>& messages) {
  if (context.empty() && messages.empty()) return Invalid("context or messages must hold a turn");
  if (!context.empty() && !messages.empty()) return Invalid("give context or messages, not both");
  const char* field = context.empty() ? "messages" : "context";
  const int count = context.size() + messages.size();
  if (count > kMaxMessages) {
    return Invalid(field, " has ", count, " turns; the limit is ", kMaxMessages);
  }

  Conversation conversation;
  size_t bytes = 0;
  for (int i = 0; i < count; ++i) {
    const std::string& text = context.empty() ? messages[i].content() : context[i];
    bytes += text.size();
    if (bytes > kMaxTextBytes) {
      return Invalid(field, " holds over ", kMaxTextBytes, " bytes of text, which is the limit");
    }
    if (!IsValidUtf8(text)) return Invalid(field, "[", i, "] is not valid UTF-8");
    Role role = (count - i) % 2 == 1 ? Role::kUser : Role::kAssistant;
    if (context.empty()) {
      ASSIGN_OR_RETURN(role, ReadRole(messages[i], i));
    }
    if (role == Role::kSystem) {
      conversation.system = text;
    } else {
      conversation.turns.push_back({role, text});
    }
  }
  conversation.last_field = absl::StrCat(field, "[", count - 1, "]");
  if (conversation.turns.empty() || conversation.turns.back().role != Role::kUser) {
    return Invalid(conversation.last_field, R"(.role must be "user", since it is the last)");
  }
  return conversation;
}

absl::StatusOr<std::vector<Conversation::Turn>> ReadOpening(
    const google::protobuf::RepeatedPtrField<v1::Message>& messages) {
  std::vector<Conversation::Turn> turns;
  for (int i = 0; i < messages.size(); ++i) {
    const Role role = ReadRole(messages[i], i).value_or(Role::kSystem);
    if (role == Role::kSystem)
      return Invalid("opening[", i, R"(].role must be "user" or "assistant")");
    const std::string& text = messages[i].content();
    if (!IsValidUtf8(text)) return Invalid("opening[", i, "] is not valid UTF-8");
    turns.push_back({role, text});
  }
  if (!turns.empty() && turns.back().role != Role::kAssistant) {
    return Invalid("opening must end with a turn of the assistant's");
  }
  return turns;
}

absl::StatusOr<Prompt> FitPrompt(const Conversation& conversation, const ChatFormat& format,
                                 int window, int reserved) {
  ASSIGN_OR_RETURN(Tokens tokens, format.Preamble(conversation.system));
  for (const Conversation::Turn& turn : conversation.opening) {
    ASSIGN_OR_RETURN(const Tokens encoded, format.Turn(turn.role, turn.text));
    Append(tokens, encoded);
  }
  const int64_t preamble = std::ssize(tokens) + std::ssize(format.OpenReply());
  const int64_t room = window - reserved - preamble;

  Tokens history;
  std::vector<int64_t> starts;
  for (const Conversation::Turn& turn : conversation.turns) {
    starts.push_back(std::ssize(history));
    ASSIGN_OR_RETURN(const Tokens encoded, format.Turn(turn.role, turn.text));
    Append(history, encoded);
  }
  const int64_t last_turn = std::ssize(history) - starts.back();
  if (last_turn > room) {
    return Invalid(conversation.last_field, " takes ", last_turn, " tokens, but only ",
                   std::max<int64_t>(room, 0), " fit: of the window's ", window,
                   conversation.opening.empty() ? ", the system prompt takes "
                                                : ", the system prompt and the role take ",
                   preamble, ", and ", reserved,
                   " are kept for the reply, its scoring and research");
  }

  size_t first = 0;
  if (const int64_t excess = std::ssize(history) - room; excess > 0) {
    const int64_t stride = std::max<int64_t>(room / 4, 1);
    const int64_t cut = (excess + stride - 1) / stride * stride;
    // An answer goes with its question.
    while (first + 1 < starts.size() &&
           (starts[first] < cut || conversation.turns[first].role != Role::kUser)) {
      ++first;
    }
  }
  Append(tokens, std::span(history).subspan(starts[first]));
  const size_t last_turn_start = tokens.size() - last_turn;
  Append(tokens, format.OpenReply());
  return Prompt{std::move(tokens), last_turn_start, static_cast<int>(first)};
}

absl::StatusOr<Tokens> ReplyTokens(std::string_view text, const ChatFormat& format) {
  // A tokenizer may mark the first word after a control token, so encode the text in its place.
  // That fails only if the text merges with the end of the prompt.
  ASSIGN_OR_RETURN(const Tokens in_place, format.OpenReply(text));
  const auto [opening_end, reply_start] = std::ranges::mismatch(format.OpenReply(), in_place);
  if (opening_end != format.OpenReply().end()) return format.Continue(text);
  return Tokens(reply_start, in_place.end());
}

}  // namespace repartee
