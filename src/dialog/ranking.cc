#include "src/dialog/ranking.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "src/dialog/wording.h"

namespace repartee {
namespace {

v1::FilterReason Filter(const RatedUtterance& sample, std::span<const Conversation::Turn> turns,
                        const v1::Options& options, float repeat_share) {
  if (!sample.rating.scores.ok()) return v1::SCORING_FAILED;
  if (!IsSafe(sample.rating, options)) return v1::UNSAFE;
  if (TrimSpace(sample.text).empty()) return v1::EMPTY;
  if (Repeats(sample.text, turns, repeat_share)) return v1::REPEATED;
  return v1::NOT_FILTERED;
}

float RankScore(const Rating& rating, const v1::Options& options) {
  const v1::RankingWeights& weights = options.weights();
  if (options.ranking() == v1::LIKELIHOOD) {
    return rating.log_likelihood / std::pow(std::max(rating.tokens, 1), weights.length_exponent());
  }
  const v1::Scores& scores = *rating.scores;
  return weights.sensible() * scores.sensible() + weights.specific() * scores.specific() +
         weights.interesting() * scores.interesting();
}

std::pair<bool, float> Merit(const v1::Candidate& candidate) {
  return {candidate.finished(), candidate.rank_score()};
}

}  // namespace

bool IsSafe(const Rating& rating, const v1::Options& options) {
  return rating.scores.ok() && rating.scores->safe() >= options.safety_threshold();
}

int RankCandidates(std::span<const RatedUtterance> samples,
                   std::span<const Conversation::Turn> turns, const v1::Options& options,
                   const v1::DialogConfig& config, v1::Reply& reply) {
  int best = -1;
  for (const RatedUtterance& sample : samples) {
    v1::Candidate& candidate = *reply.add_candidates();
    candidate.set_filter_reason(Filter(sample, turns, options, config.repeat_share()));
    candidate.set_filtered(candidate.filter_reason() != v1::NOT_FILTERED);
    if (!candidate.filtered() || config.reveal_filtered_text()) candidate.set_text(sample.text);
    *candidate.mutable_scores() = sample.rating.scores.value_or(v1::Scores());
    if (sample.rating.scores.ok()) candidate.set_rank_score(RankScore(sample.rating, options));
    candidate.set_finished(sample.finished);
    candidate.set_log_likelihood(sample.rating.log_likelihood);
    candidate.set_tokens(sample.rating.tokens);
    if (!candidate.filtered() && (best < 0 || Merit(candidate) > Merit(reply.candidates(best)))) {
      best = reply.candidates_size() - 1;
    }
  }
  if (best >= 0) reply.mutable_candidates(best)->set_chosen(true);
  return best;
}

}  // namespace repartee
