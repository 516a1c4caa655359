#include "src/dialog/research_prompts.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "src/base/status.h"
#include "src/dialog/tokens.h"
#include "src/text/utf8.h"

namespace repartee {
namespace {

using Role = ChatFormat::Role;

// Each piece of text gets the first size, halved until the prompt fits or the second is passed.
constexpr size_t kLongestPiece = 1024;
constexpr size_t kShortestPiece = 16;

struct Fields {
  std::string earlier, message, draft, query, evidence;
};

// One pass, so a placeholder inside a field stays text.
std::string Fill(const std::string& pattern, const Fields& fields) {
  const std::string text = absl::StrReplaceAll(pattern, {{"{earlier}", fields.earlier},
                                                         {"{message}", fields.message},
                                                         {"{draft}", fields.draft},
                                                         {"{query}", fields.query},
                                                         {"{evidence}", fields.evidence}});
  return std::string(TrimLeadingSpace(text));  // A first turn has no {earlier}.
}

// A long message asks its question at one end or the other.
std::string BothEnds(std::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return std::string(text);
  const size_t tail = TruncateUtf8(text, text.size() - max_bytes / 2).size();
  return std::string(TruncateUtf8(text, max_bytes / 2)).append(" ... ").append(text.substr(tail));
}

std::string Evidence(const Finding& finding, size_t max_bytes) {
  return std::string(TruncateUtf8(finding.Evidence(), max_bytes));
}

template <typename Build>
absl::StatusOr<Tokens> Fit(int max_tokens, const Build& build) {
  for (size_t max_bytes = kLongestPiece; max_bytes >= kShortestPiece; max_bytes /= 2) {
    ASSIGN_OR_RETURN(Tokens tokens, build(max_bytes));
    if (std::ssize(tokens) <= max_tokens) return tokens;
  }
  return Tokens{};
}

}  // namespace

std::string Finding::Evidence() const {
  if (direct()) return absl::StrCat(query, " = ", result->text);
  return result->title.empty() ? result->text : absl::StrCat(result->title, ": ", result->text);
}

ResearchPrompts::ResearchPrompts(v1::ResearchPrompts config, const DialogParts& parts)
    : config_(std::move(config)),
      format_(parts.format),
      window_(parts.generator->window()),
      native_(parts.tuning.native_discriminators) {}

absl::StatusOr<ResearchPrompts> ResearchPrompts::Create(const v1::ResearchPrompts& config,
                                                        const DialogParts& parts) {
  ResearchPrompts prompts(config, parts);
  const absl::Status unusable =
      absl::InvalidArgumentError("dialog.research.to_toolset and to_user must be different words");
  if (config.to_toolset().empty() || config.to_user().empty()) return unusable;
  ASSIGN_OR_RETURN(prompts.open_query_, parts.format->OpenReply(config.to_toolset()));
  ASSIGN_OR_RETURN(prompts.open_rewrite_, parts.format->OpenReply(config.to_user()));
  Probe& choice = prompts.choice_;
  choice.tokens = SharedStart(std::array{prompts.open_query_, prompts.open_rewrite_});
  choice.labels = {prompts.open_query_[choice.tokens.size()],
                   prompts.open_rewrite_[choice.tokens.size()]};
  if (choice.tokens.empty() || choice.labels[0] == choice.labels[1]) return unusable;
  if (prompts.native_) return prompts;

  if (config.rewrite().find("{evidence}") == std::string::npos) {
    return absl::InvalidArgumentError("dialog.research.rewrite must hold {evidence}");
  }
  ASSIGN_OR_RETURN(prompts.lesson_, parts.format->Preamble(config.instructions()));
  for (v1::ResearchExample example : config.examples()) {
    if (!example.tool().empty() && std::ranges::count(parts.tools, example.tool()) == 0) {
      example.clear_query();
    }
    ASSIGN_OR_RETURN(const Tokens tokens, prompts.Example(example));
    if (std::ssize(prompts.lesson_) + std::ssize(tokens) > prompts.window_ / 2) break;
    Append(prompts.lesson_, tokens);
  }
  return prompts;
}

int ResearchPrompts::reserved_tokens() const { return std::min(window_ / 4, 768); }

absl::StatusOr<Tokens> ResearchPrompts::ForChoice(const Draft& draft,
                                                  std::span<const Finding> findings) const {
  return Fit(window_ - std::ssize(open_query_) - kMaxQueryTokens,
             [&](size_t max_bytes) { return Exchange(draft, findings, max_bytes); });
}

absl::StatusOr<Tokens> ResearchPrompts::ForRewrite(const Draft& draft,
                                                   std::span<const Finding> findings,
                                                   int max_tokens) const {
  return Fit(window_ - max_tokens,
             [&](size_t max_bytes) { return Rewrite(draft, findings, max_bytes); });
}

absl::StatusOr<Tokens> ResearchPrompts::Example(const v1::ResearchExample& example) const {
  Tokens tokens;
  const Fields fields{example.earlier(), example.message(), example.draft()};
  RETURN_IF_ERROR(AddTurn(Role::kUser, Fill(config_.task(), fields), tokens));
  if (!example.query().empty()) {
    RETURN_IF_ERROR(AddQuery(example.query(), example.evidence(), tokens));
    if (example.evidence().empty()) return tokens;
  }
  const std::string reply = example.reply().empty() ? "" : " " + example.reply();
  RETURN_IF_ERROR(AddTurn(Role::kAssistant, config_.to_user() + reply, tokens));
  return tokens;
}

absl::StatusOr<Tokens> ResearchPrompts::Exchange(const Draft& draft,
                                                 std::span<const Finding> findings,
                                                 size_t max_bytes) const {
  Tokens tokens = native_ ? draft.prompt.tokens : lesson_;
  if (native_) {
    ASSIGN_OR_RETURN(const Tokens text, ReplyTokens(draft.text, *format_));
    Append(tokens, text);
    Append(tokens, format_->CloseReply());
  } else {
    const std::vector<Conversation::Turn>& turns = draft.conversation.turns;
    const Fields fields{
        .earlier = turns.size() > 1 ? BothEnds(turns[turns.size() - 2].text, max_bytes / 8) : "",
        .message = BothEnds(turns.back().text, max_bytes / 2),
        .draft = BothEnds(draft.text, max_bytes / 4)};
    RETURN_IF_ERROR(AddTurn(Role::kUser, Fill(config_.task(), fields), tokens));
  }
  for (const Finding& finding : findings) {
    RETURN_IF_ERROR(AddQuery(
        finding.query, finding.result ? Evidence(finding, max_bytes) : config_.nothing(), tokens));
  }
  return tokens;
}

absl::StatusOr<Tokens> ResearchPrompts::Rewrite(const Draft& draft,
                                                std::span<const Finding> findings,
                                                size_t max_bytes) const {
  if (native_) {
    ASSIGN_OR_RETURN(Tokens tokens, Exchange(draft, findings, max_bytes));
    Append(tokens, open_rewrite_);
    return tokens;
  }
  std::vector<std::string> evidence;
  for (const Finding& finding : findings) {
    if (finding.result) evidence.push_back(Evidence(finding, max_bytes));
  }
  const Fields fields{.message = std::string(draft.conversation.turns.back().text),
                      .draft = std::string(draft.text),
                      .evidence = absl::StrJoin(evidence, "\n")};
  Tokens tokens;
  Append(tokens, std::span(draft.prompt.tokens).first(draft.prompt.last_turn_start));
  RETURN_IF_ERROR(AddTurn(Role::kUser, Fill(config_.rewrite(), fields), tokens));
  Append(tokens, format_->OpenReply());
  return tokens;
}

absl::Status ResearchPrompts::AddTurn(Role role, std::string_view text, Tokens& tokens) const {
  ASSIGN_OR_RETURN(const Tokens turn, format_->Turn(role, text));
  Append(tokens, turn);
  return absl::OkStatus();
}

absl::Status ResearchPrompts::AddQuery(const std::string& query, const std::string& evidence,
                                       Tokens& tokens) const {
  RETURN_IF_ERROR(AddTurn(Role::kAssistant, config_.to_toolset() + " " + query, tokens));
  if (evidence.empty()) return absl::OkStatus();
  const Fields fields{.query = query, .evidence = evidence};
  return AddTurn(Role::kUser, native_ ? evidence : Fill(config_.found(), fields), tokens);
}

}  // namespace repartee
