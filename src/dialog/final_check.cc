#include "src/dialog/final_check.h"

#include <algorithm>
#include <string>
#include <vector>

#include "src/base/status.h"
#include "src/dialog/ranking.h"
#include "src/dialog/wording.h"

namespace repartee {
namespace {

// The direct answer that `rewrite` rests on, if it gets that wrong. A small model often miscopies
// a number, and the bare result is better than that.
std::optional<std::string> Correction(std::string_view rewrite, const Conversation& conversation,
                                      std::span<const Finding> findings) {
  std::string given;
  for (const Conversation::Turn& turn :
       std::span(conversation.turns).last(std::min<size_t>(conversation.turns.size(), 2))) {
    given.append(turn.text).append(" ");
  }
  const Finding* answer = nullptr;
  for (const Finding& finding : findings) {
    if (!finding.result) continue;
    // A query with numbers of the model's own may be a mistake, which the rewrite can ignore.
    answer = finding.direct() && KeepsNumbers(finding.query, "", given) ? &finding : nullptr;
    given.append(finding.Evidence()).append(" ");
  }
  if (answer == nullptr || KeepsNumbers(rewrite, answer->result->text, given)) return std::nullopt;
  return answer->Evidence();
}

// The texts that follow from the draft, in order. The last is the one to send.
std::vector<Utterance> Revisions(const Utterance& draft, const Conversation& conversation,
                                 const Research& research) {
  Utterance latest = research.rewrite.value_or(draft);
  if (!latest.finished) latest.text.resize(WholeSentences(latest.text).size());
  if (!research.rewrite && latest.text == draft.text) return {};
  std::vector<Utterance> revisions = {latest};
  if (research.rewrite) {
    if (auto correction = Correction(latest.text, conversation, research.findings)) {
      revisions.push_back({.text = *std::move(correction), .finished = true});
    }
  }
  return revisions;
}

void AddStep(const Finding& finding, bool withheld, bool reveal, v1::Reply& reply) {
  v1::ResearchStep& step = *reply.add_research();
  step.set_withheld(withheld);
  if (withheld && !reveal) return;
  step.set_query(finding.query);
  if (!finding.result) return;
  v1::ToolResult& result = *step.add_results();
  result.set_tool(finding.result->tool);
  result.set_text(finding.result->text);
  result.set_title(finding.result->title);
  result.set_url(finding.result->url);
}

void CiteIfUsed(const ToolResult& source, std::string_view question, v1::Reply& reply) {
  const auto same_url = [&](const v1::Citation& cited) { return cited.url() == source.url; };
  if (source.url.empty() || std::ranges::any_of(reply.citations(), same_url)) return;
  if (!DrawsOn(reply.text(), question, source.title + " " + source.text)) return;
  v1::Citation& citation = *reply.add_citations();
  citation.set_url(source.url);
  citation.set_title(source.title);
}

void SetText(const RatedUtterance& utterance, v1::Reply& reply) {
  reply.set_text(utterance.text);
  reply.set_truncated(!utterance.finished);
  *reply.mutable_scores() = *utterance.rating.scores;
  reply.mutable_usage()->set_reply_tokens(utterance.rating.tokens);
}

}  // namespace

absl::Status CheckAndFinish(const Draft& draft, const RatedUtterance& chosen,
                            const Research& research, const v1::Options& options,
                            bool reveal_filtered_text, Speaker& speaker, v1::Reply& reply) {
  const std::string_view question = draft.conversation.turns.back().text;
  const std::vector<Utterance> revisions = Revisions(chosen, draft.conversation, research);
  std::vector<std::string> unchecked;
  for (const Finding& finding : research.findings) unchecked.push_back(finding.query);
  for (const Utterance& revision : revisions) unchecked.push_back(revision.text);
  if (!unchecked.empty()) speaker.Announce(v1::CHECKING);
  ASSIGN_OR_RETURN(const std::vector<Rating> ratings, speaker.Rate(draft.prompt.tokens, unchecked));

  const bool safe = std::all_of(ratings.end() - std::ssize(revisions), ratings.end(),
                                [&](const Rating& rating) { return IsSafe(rating, options); });
  const bool accepted = safe && !revisions.empty() && !TrimSpace(revisions.back().text).empty();
  SetText(accepted ? RatedUtterance{revisions.back(), ratings.back()} : chosen, reply);
  reply.set_outcome(!research.rewrite ? v1::ANSWERED
                    : accepted        ? v1::RESEARCHED
                                      : v1::REWRITE_REJECTED);
  // An unsafe rewrite may only have quoted its evidence.
  const bool tainted = research.rewrite && !safe;
  for (size_t i = 0; i < research.findings.size(); ++i) {
    const Finding& finding = research.findings[i];
    AddStep(finding, tainted || !IsSafe(ratings[i], options), reveal_filtered_text, reply);
    if (reply.outcome() == v1::RESEARCHED && finding.result) {
      CiteIfUsed(*finding.result, question, reply);
    }
  }
  return absl::OkStatus();
}

}  // namespace repartee
