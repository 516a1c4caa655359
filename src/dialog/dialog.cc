#include "src/dialog/dialog.h"

#include <algorithm>
#include <span>

#include "absl/strings/str_cat.h"
#include "src/base/clock.h"
#include "src/base/status.h"
#include "src/dialog/call_limits.h"
#include "src/dialog/conversation.h"
#include "src/dialog/discriminators.h"
#include "src/dialog/final_check.h"
#include "src/dialog/options.h"
#include "src/dialog/ranking.h"
#include "src/dialog/research.h"
#include "src/dialog/roles.h"
#include "src/dialog/speaker.h"
#include "src/dialog/wording.h"
#include "src/text/utf8.h"

namespace repartee {
namespace {

absl::Status CheckConfig(const v1::DialogConfig& config) {
  if (const absl::Status status = CheckOptions(config.options()); !status.ok()) {
    return absl::InvalidArgumentError(absl::StrCat("dialog.", status.message()));
  }
  for (const auto& [name, share] :
       {std::pair{"repeat_share", config.repeat_share()},
        {"min_rating_mass", config.min_rating_mass()},
        {"native_safety_threshold", config.native_safety_threshold()},
        {"prompted.safety_threshold", config.prompted().safety_threshold()}}) {
    if (share >= 0 && share <= 1) continue;
    return absl::InvalidArgumentError(absl::StrCat("dialog.", name, " must be from 0 to 1"));
  }
  if (TrimSpace(config.fallback()).empty() || !IsValidUtf8(config.fallback())) {
    return absl::InvalidArgumentError("dialog.fallback must be UTF-8 text, and not empty");
  }
  return absl::OkStatus();
}

absl::StatusOr<Discriminators> ChooseDiscriminators(const v1::DialogConfig& config,
                                                    const DialogParts& parts) {
  if (parts.adapter_safety_threshold) return Discriminators::OfAdapter();
  if (parts.tuning.native_discriminators) {
    return Discriminators::Native(parts.tuning.safety_attribute, *parts.tokenizer,
                                  config.min_rating_mass());
  }
  return Discriminators::Prompted(config.prompted(), *parts.format, config.min_rating_mass());
}

// Each kind of discriminator has its own scale, and so its own safety threshold.
float OwnThreshold(const v1::DialogConfig& config, const DialogParts& parts) {
  return parts.adapter_safety_threshold.value_or(parts.tuning.native_discriminators
                                                     ? config.native_safety_threshold()
                                                     : config.prompted().safety_threshold());
}

std::span<const std::string> ToolsInUse(const v1::DialogConfig& config, const DialogParts& parts) {
  if (config.options().max_queries() == 0) return {};
  return parts.tools;
}

// The tokens in the longest response, which may be `room` at most.
absl::StatusOr<int> LongestResponse(std::span<const std::string> responses,
                                    const ChatFormat& format, int room) {
  if (responses.empty() || responses.size() > kMaxCandidates) {
    return absl::InvalidArgumentError(absl::StrCat("responses has ", responses.size(),
                                                   " texts; it must have 1 to ", kMaxCandidates));
  }
  size_t bytes = 0;
  int longest = 0;
  for (size_t i = 0; i < responses.size(); ++i) {
    bytes += responses[i].size();
    if (bytes > kMaxTextBytes) {
      return absl::InvalidArgumentError(absl::StrCat("responses holds over ", kMaxTextBytes,
                                                     " bytes of text, which is the limit"));
    }
    if (!IsValidUtf8(responses[i])) {
      return absl::InvalidArgumentError(absl::StrCat("responses[", i, "] is not valid UTF-8"));
    }
    ASSIGN_OR_RETURN(const Tokens tokens, ReplyTokens(responses[i], format));
    longest = std::max<int>(longest, tokens.size());
    if (longest > room) {
      return absl::InvalidArgumentError(
          absl::StrCat("responses[", i, "] takes ", longest, " tokens, but only ", room, " fit"));
    }
  }
  return longest;
}

class SampleAndRank final : public Dialog {
 public:
  SampleAndRank(v1::DialogConfig config, DialogParts parts, Discriminators discriminators,
                ResearchPrompts research_prompts, Roles roles)
      : config_(std::move(config)),
        parts_(std::move(parts)),
        discriminators_(std::move(discriminators)),
        research_prompts_(std::move(research_prompts)),
        roles_(std::move(roles)) {}

  absl::StatusOr<v1::Reply> Respond(const v1::RespondRequest& request,
                                    const CallContext& call) const override;
  absl::StatusOr<v1::ScoreReply> Score(const v1::ScoreRequest& request,
                                       const CallContext& call) const override;
  absl::Status WarmUp(std::stop_token stop) const override;
  v1::ModelInfo Describe() const override;

 private:
  template <typename AnyRequest>
  absl::StatusOr<const v1::RoleConfig*> RoleOf(const AnyRequest& request) const {
    return roles_.Find(request.has_role() ? request.role() : config_.default_role());
  }

  template <typename AnyRequest>
  absl::StatusOr<Conversation> ConversationOf(const AnyRequest& request,
                                              const v1::RoleConfig& role) const {
    ASSIGN_OR_RETURN(Conversation conversation,
                     ReadConversation(request.context(), request.messages()));
    ASSIGN_OR_RETURN(conversation.opening, ReadOpening(role.opening()));
    const std::string& system =
        role.has_system_prompt() ? role.system_prompt() : config_.system_prompt();
    // A natively tuned checkpoint has seen no instructions, so only a request can give it some.
    if (!conversation.system && !system.empty() && !parts_.tuning.native_discriminators) {
      conversation.system = system;
    }
    return conversation;
  }

  // Leaves room for `reserved` tokens and their scoring.
  absl::StatusOr<Prompt> PromptOf(const Conversation& conversation, int reserved) const {
    return FitPrompt(conversation, *parts_.format, parts_.generator->window(),
                     reserved + discriminators_.length());
  }

  absl::Status ResearchAndCheck(const Draft& draft, const RatedUtterance& chosen,
                                const v1::Options& options, Speaker& speaker,
                                v1::Reply& reply) const;

  v1::DialogConfig config_;
  DialogParts parts_;
  Discriminators discriminators_;
  ResearchPrompts research_prompts_;
  Roles roles_;
};

absl::StatusOr<v1::Reply> SampleAndRank::Respond(const v1::RespondRequest& request,
                                                 const CallContext& call) const {
  const Clock::time_point start = Clock::now();
  ASSIGN_OR_RETURN(const v1::RoleConfig* role, RoleOf(request));
  ASSIGN_OR_RETURN(const v1::Options options,
                   ResolveOptions(WithRole(config_.options(), *role), request.options()));
  ASSIGN_OR_RETURN(const Conversation conversation, ConversationOf(request, *role));
  if (TrimSpace(conversation.turns.back().text).empty()) {
    return absl::InvalidArgumentError(conversation.last_field + " is empty");
  }
  const int evidence = options.max_queries() > 0 ? research_prompts_.reserved_tokens() : 0;
  ASSIGN_OR_RETURN(const Prompt prompt, PromptOf(conversation, options.max_tokens() + evidence));

  Speaker speaker(parts_, discriminators_, call);
  speaker.Announce(v1::SAMPLING);
  ASSIGN_OR_RETURN(const std::vector<RatedUtterance> samples,
                   speaker.Sample(prompt.tokens, options));
  v1::Reply reply;
  std::vector<Conversation::Turn> seen_turns = conversation.opening;
  seen_turns.insert(seen_turns.end(), conversation.turns.begin() + prompt.dropped_turns,
                    conversation.turns.end());
  if (const int best = RankCandidates(samples, seen_turns, options, config_, reply); best >= 0) {
    const Draft draft{conversation, prompt, samples[best].text};
    RETURN_IF_ERROR(ResearchAndCheck(draft, samples[best], options, speaker, reply));
  } else {
    reply.set_text(role->has_fallback() ? role->fallback() : config_.fallback());
    reply.set_outcome(v1::FALLBACK);
    *reply.mutable_scores() = {};
  }

  reply.set_seed(options.seed());
  reply.set_dropped_turns(prompt.dropped_turns);
  reply.set_discriminator(discriminators_.kind());
  reply.mutable_usage()->MergeFrom(speaker.usage());
  reply.mutable_timing()->MergeFrom(speaker.timing());
  reply.mutable_timing()->set_total_seconds(SecondsSince(start));
  return reply;
}

absl::Status SampleAndRank::ResearchAndCheck(const Draft& draft, const RatedUtterance& chosen,
                                             const v1::Options& options, Speaker& speaker,
                                             v1::Reply& reply) const {
  Research research;
  if (options.max_queries() > 0) {
    const Clock::time_point start = Clock::now();
    ASSIGN_OR_RETURN(research,
                     RunResearch(draft, options, research_prompts_, *parts_.toolset, speaker));
    reply.mutable_timing()->set_research_seconds(SecondsSince(start));
  }
  const Clock::time_point start = Clock::now();
  RETURN_IF_ERROR(CheckAndFinish(draft, chosen, research, options, config_.reveal_filtered_text(),
                                 speaker, reply));
  reply.mutable_timing()->set_check_seconds(SecondsSince(start));
  return absl::OkStatus();
}

absl::StatusOr<v1::ScoreReply> SampleAndRank::Score(const v1::ScoreRequest& request,
                                                    const CallContext& call) const {
  const Clock::time_point start = Clock::now();
  ASSIGN_OR_RETURN(const v1::RoleConfig* role, RoleOf(request));
  ASSIGN_OR_RETURN(const Conversation conversation, ConversationOf(request, *role));
  const std::vector<std::string> responses(request.responses().begin(), request.responses().end());
  ASSIGN_OR_RETURN(const int longest,
                   LongestResponse(responses, *parts_.format,
                                   parts_.generator->window() - discriminators_.length()));
  ASSIGN_OR_RETURN(const Prompt prompt, PromptOf(conversation, longest));

  Speaker speaker(parts_, discriminators_, call);
  ASSIGN_OR_RETURN(const std::vector<Rating> ratings, speaker.Rate(prompt.tokens, responses));
  v1::ScoreReply reply;
  for (const Rating& rating : ratings) {
    v1::ScoredResponse& result = *reply.add_results();
    *result.mutable_scores() = rating.scores.value_or(v1::Scores());
    result.set_log_likelihood(rating.log_likelihood);
    result.set_tokens(rating.tokens);
    result.set_error(std::string(rating.scores.status().message()));
  }
  reply.set_dropped_turns(prompt.dropped_turns);
  reply.set_discriminator(discriminators_.kind());
  *reply.mutable_usage() = speaker.usage();
  *reply.mutable_timing() = speaker.timing();
  reply.mutable_timing()->set_total_seconds(SecondsSince(start));
  return reply;
}

absl::Status SampleAndRank::WarmUp(std::stop_token stop) const {
  const Tokens& lesson = research_prompts_.lesson();
  if (config_.options().max_queries() == 0 || lesson.empty()) return absl::OkStatus();
  return parts_.generator->Generate({.prompt = lesson}, std::move(stop)).status();
}

v1::ModelInfo SampleAndRank::Describe() const {
  v1::ModelInfo info;
  info.set_window(parts_.generator->window());
  info.set_chat_format(parts_.format->name());
  info.set_discriminator(discriminators_.kind());
  const std::span<const std::string> tools = ToolsInUse(config_, parts_);
  info.mutable_tools()->Add(tools.begin(), tools.end());
  roles_.Describe(info);
  *info.mutable_defaults() = config_.options();
  return info;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Dialog>> Dialog::Create(const v1::DialogConfig& config,
                                                       const DialogParts& parts) {
  RETURN_IF_ERROR(CheckConfig(config));
  ASSIGN_OR_RETURN(Discriminators discriminators, ChooseDiscriminators(config, parts));
  v1::DialogConfig settings = config;
  v1::Options& options = *settings.mutable_options();
  if (parts.toolset == nullptr) options.set_max_queries(0);
  if (!options.has_safety_threshold()) options.set_safety_threshold(OwnThreshold(config, parts));
  ASSIGN_OR_RETURN(ResearchPrompts prompts, ResearchPrompts::Create(config.research(), parts));
  ASSIGN_OR_RETURN(Roles roles, Roles::Create(settings, ToolsInUse(settings, parts)));
  return std::make_unique<SampleAndRank>(std::move(settings), parts, std::move(discriminators),
                                         std::move(prompts), std::move(roles));
}

}  // namespace repartee
