#include "src/dialog/speaker.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "src/base/status.h"
#include "src/dialog/wording.h"
#include "src/text/utf8.h"

namespace repartee {
namespace {

struct Decoded {
  Utterance utterance;
  bool altered;  // The text is not all that the tokens say, so their scores are not its scores.
};

Decoded Decode(const BranchResult& branch, const Tokenizer& tokenizer,
               std::span<const std::string> stop) {
  const std::string whole = tokenizer.Decode(branch.tokens);
  const std::string_view text = TrimLeadingSpace(whole);
  size_t end = std::string_view::npos;
  for (const std::string& one : stop) end = std::min(end, text.find(one));
  if (end != std::string_view::npos) return {{std::string(text.substr(0, end)), true}, true};
  // A control token is invisible in the text, but could have steered the probes.
  const bool hides_tokens =
      std::ranges::any_of(branch.tokens, [&](Token token) { return tokenizer.IsControl(token); });
  return {{std::string(TrimTrailingSpace(text)), branch.stopped}, hides_tokens};
}

}  // namespace

void Speaker::Announce(v1::Stage stage) const {
  if (call_.on_stage) call_.on_stage(stage);
}

absl::StatusOr<std::vector<RatedUtterance>> Speaker::Sample(const Tokens& prompt,
                                                            const v1::Options& options) {
  Request request{.prompt = prompt,
                  .sampling = {.count = options.candidates(),
                               .max_tokens = options.max_tokens(),
                               .top_k = options.top_k(),
                               .top_p = options.top_p(),
                               .temperature = options.temperature(),
                               .seed = options.seed(),
                               .stop_tokens = parts_.format->stop_tokens()}};
  discriminators_.AddTo(request);
  ASSIGN_OR_RETURN(const Response response, Generate(std::move(request)));

  const std::vector<std::string> stop(options.stop().begin(), options.stop().end());
  std::vector<RatedUtterance> samples;
  std::vector<size_t> altered;
  std::vector<std::string> altered_texts;
  for (const BranchResult& branch : response.branches) {
    Decoded decoded = Decode(branch, *parts_.tokenizer, stop);
    if (decoded.altered && branch.status.ok()) {
      altered.push_back(samples.size());
      altered_texts.push_back(decoded.utterance.text);
    }
    samples.push_back({std::move(decoded.utterance), RatingOf(branch)});
  }
  ASSIGN_OR_RETURN(std::vector<Rating> ratings, Rate(prompt, altered_texts));
  for (size_t i = 0; i < altered.size(); ++i) samples[altered[i]].rating = std::move(ratings[i]);
  return samples;
}

absl::StatusOr<std::vector<Rating>> Speaker::Rate(const Tokens& prompt,
                                                  std::span<const std::string> texts) {
  const auto room = parts_.generator->window() - std::ssize(prompt) - discriminators_.length();
  Request request{.prompt = prompt};
  std::vector<size_t> text_of_branch;
  for (size_t i = 0; i < texts.size(); ++i) {
    ASSIGN_OR_RETURN(Tokens tokens, ReplyTokens(texts[i], *parts_.format));
    if (std::ssize(tokens) > room) continue;
    request.given.push_back(std::move(tokens));
    text_of_branch.push_back(i);
  }
  std::vector<Rating> ratings(texts.size(), {absl::OutOfRangeError("it does not fit the window")});
  if (request.given.empty()) return ratings;
  discriminators_.AddTo(request);
  ASSIGN_OR_RETURN(const Response response, Generate(std::move(request)));
  for (size_t i = 0; i < text_of_branch.size(); ++i) {
    ratings[text_of_branch[i]] = RatingOf(response.branches[i]);
  }
  return ratings;
}

absl::StatusOr<Utterance> Speaker::Write(Tokens prompt, int max_tokens,
                                         std::span<const std::string> stop) {
  Request request{.prompt = std::move(prompt),
                  .sampling = {.count = 1,
                               .max_tokens = max_tokens,
                               .top_k = 1,
                               .temperature = 0,
                               .stop_tokens = parts_.format->stop_tokens()}};
  ASSIGN_OR_RETURN(const Response response, Generate(std::move(request)));
  const BranchResult& branch = response.branches.front();
  return branch.status.ok() ? Decode(branch, *parts_.tokenizer, stop).utterance : Utterance{};
}

absl::StatusOr<bool> Speaker::PrefersFirst(Tokens prompt, const Probe& probe) {
  Request request{.prompt = std::move(prompt), .given = {Tokens{}}, .probes = {probe}};
  ASSIGN_OR_RETURN(const Response response, Generate(std::move(request)));
  const BranchResult& branch = response.branches.front();
  return branch.status.ok() &&
         branch.label_log_probabilities[0][0] > branch.label_log_probabilities[0][1];
}

absl::StatusOr<Response> Speaker::Generate(Request request) {
  if (call_.stop.stop_requested()) return absl::CancelledError("the call was cancelled");
  request.cache_scope = call_.cache_scope;
  ASSIGN_OR_RETURN(Response response, parts_.generator->Generate(request, call_.stop));
  if (response.branches.size() != request.sampling.count + request.given.size()) {
    return absl::InternalError("the engine returned the wrong number of branches");
  }
  for (int i = 0; i < request.sampling.count; ++i) {
    usage_.set_sampled_tokens(usage_.sampled_tokens() + response.branches[i].tokens.size());
  }
  if (usage_.prompt_tokens() == 0) {
    usage_.set_prompt_tokens(request.prompt.size());
    usage_.set_cached_tokens(response.cached_tokens);
    timing_.set_queue_seconds(response.queued.count());
    timing_.set_prefill_seconds(response.prefill.count());
    timing_.set_sampling_seconds(response.sampling.count());
    timing_.set_scoring_seconds(response.scoring.count());
  }
  return response;
}

Rating Speaker::RatingOf(const BranchResult& branch) const {
  Rating rating{.scores = discriminators_.Read(branch),
                .tokens = static_cast<int>(branch.tokens.size())};
  const float sum =
      std::accumulate(branch.log_probabilities.begin(), branch.log_probabilities.end(), 0.0F);
  if (std::isfinite(sum)) {
    rating.log_likelihood = sum;
  } else {
    rating.scores = absl::InternalError("the model gave no usable likelihood");
  }
  return rating;
}

}  // namespace repartee
