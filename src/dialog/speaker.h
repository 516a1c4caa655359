#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "src/dialog/dialog.h"
#include "src/dialog/discriminators.h"

namespace repartee {

// What the discriminators and the model make of one reply.
struct Rating {
  absl::StatusOr<v1::Scores> scores;
  float log_likelihood = 0;
  int tokens = 0;
};

// Text that the model wrote.
struct Utterance {
  std::string text;
  bool finished = false;  // The length limit did not end it.
};

struct RatedUtterance : Utterance {
  Rating rating;
};

// One call's use of the model, in text: the only part of a turn that makes engine requests. It
// counts their tokens and time. For one thread; its arguments must outlive it.
class Speaker {
 public:
  Speaker(const DialogParts& parts, const Discriminators& discriminators, const CallContext& call)
      : parts_(parts), discriminators_(discriminators), call_(call) {}

  void Announce(v1::Stage stage) const;
  const std::stop_token& stop() const { return call_.stop; }

  // Samples and rates the candidates. Each rating is of exactly the text beside it.
  absl::StatusOr<std::vector<RatedUtterance>> Sample(const Tokens& prompt,
                                                     const v1::Options& options);
  // Rates each text as the reply to `prompt`. One that does not fit the window gets no scores.
  absl::StatusOr<std::vector<Rating>> Rate(const Tokens& prompt,
                                           std::span<const std::string> texts);
  // The likeliest text, unrated. It is empty if the model's output was not finite.
  absl::StatusOr<Utterance> Write(Tokens prompt, int max_tokens, std::span<const std::string> stop);
  // Whether the first of the probe's two labels is the likelier after `prompt`.
  absl::StatusOr<bool> PrefersFirst(Tokens prompt, const Probe& probe);

  // The prompt's counts and the engine's four stages are those of the call's first request.
  const v1::Usage& usage() const { return usage_; }
  const v1::Timing& timing() const { return timing_; }

 private:
  absl::StatusOr<Response> Generate(Request request);
  Rating RatingOf(const BranchResult& branch) const;

  const DialogParts& parts_;
  const Discriminators& discriminators_;
  const CallContext& call_;
  v1::Usage usage_;
  v1::Timing timing_;
};

}  // namespace repartee
