#pragma once

#include <optional>
#include <string>
#include <vector>

#include "src/base/status.h"
#include "src/checkpoint/json_fields.h"
#include "src/dialog/chat_format.h"

namespace repartee {

// The prompt for the `messages` of `chat`, which are as apply_chat_template takes them.
inline absl::StatusOr<Tokens> PromptFor(const ChatFormat& format, JsonFields& chat) {
  std::vector<JsonFields> messages = chat.Objects("messages");
  std::optional<std::string> system;
  if (messages.at(0).Text("role") == "system") {
    system = messages[0].Text("content");
    messages.erase(messages.begin());
  }
  ASSIGN_OR_RETURN(Tokens prompt, format.Preamble(system));
  for (JsonFields& message : messages) {
    using enum ChatFormat::Role;
    ASSIGN_OR_RETURN(
        const Tokens turn,
        format.Turn(message.Text("role") == "user" ? kUser : kAssistant, message.Text("content")));
    prompt.insert(prompt.end(), turn.begin(), turn.end());
  }
  prompt.insert(prompt.end(), format.OpenReply().begin(), format.OpenReply().end());
  return prompt;
}

}  // namespace repartee
