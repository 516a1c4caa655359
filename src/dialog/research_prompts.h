// The prompts of the research loop.
//
// A natively tuned checkpoint goes on from its draft: `TS, <query>` as a second turn of its own,
// the result as a user turn, and in the end `User, <reply>`. A stock chat model learns the same
// exchange from examples, in a side conversation whose start every turn shares in the cache. It
// then answers the user's last turn again, with the evidence added to it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "src/dialog/conversation.h"
#include "src/dialog/dialog.h"

namespace repartee {

struct Finding {
  std::string query;
  std::optional<ToolResult> result;

  // Whether the result is an answer, as the calculator's is, and not a passage.
  bool direct() const { return result && result->title.empty() && result->url.empty(); }
  // The result as one line that makes sense alone. There must be one.
  std::string Evidence() const;
};

// What research starts from.
struct Draft {
  const Conversation& conversation;
  const Prompt& prompt;
  std::string_view text;
};

// Immutable, so thread-safe.
class ResearchPrompts {
 public:
  static constexpr int kMaxQueryTokens = 64;

  static absl::StatusOr<ResearchPrompts> Create(const v1::ResearchPrompts& config,
                                                const DialogParts& parts);

  // What a turn that may do research keeps free in the window.
  int reserved_tokens() const;

  // The instructions and examples that ForChoice starts with. Empty for a native checkpoint.
  const Tokens& lesson() const { return lesson_; }
  // Follows ForChoice. Its labels address the toolset and the user, in that order.
  const Probe& choice() const { return choice_; }
  // Follows ForChoice, and is followed by the query.
  const Tokens& open_query() const { return open_query_; }

  // These shorten the evidence until the prompt and what follows it fit the window. They give no
  // tokens if that cannot be done.
  absl::StatusOr<Tokens> ForChoice(const Draft& draft, std::span<const Finding> findings) const;
  absl::StatusOr<Tokens> ForRewrite(const Draft& draft, std::span<const Finding> findings,
                                    int max_tokens) const;

 private:
  ResearchPrompts(v1::ResearchPrompts config, const DialogParts& parts);

  absl::StatusOr<Tokens> Example(const v1::ResearchExample& example) const;
  absl::StatusOr<Tokens> Exchange(const Draft& draft, std::span<const Finding> findings,
                                  size_t max_bytes) const;
  absl::StatusOr<Tokens> Rewrite(const Draft& draft, std::span<const Finding> findings,
                                 size_t max_bytes) const;
  absl::Status AddTurn(ChatFormat::Role role, std::string_view text, Tokens& tokens) const;
  absl::Status AddQuery(const std::string& query, const std::string& evidence,
                        Tokens& tokens) const;

  v1::ResearchPrompts config_;
  const ChatFormat* format_;
  int window_;
  bool native_;
  Tokens lesson_;
  Probe choice_;
  Tokens open_query_, open_rewrite_;
};

}  // namespace repartee
