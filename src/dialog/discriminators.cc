#include "src/dialog/discriminators.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <optional>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "src/base/status.h"
#include "src/dialog/tokens.h"

namespace repartee {
namespace {

using Attribute = Discriminators::Attribute;
using Role = ChatFormat::Role;

constexpr std::array kNames = {"safe", "sensible", "specific", "interesting"};

absl::StatusOr<Token> FindPiece(const Tokenizer& tokenizer, const char* piece) {
  if (const std::optional<Token> token = tokenizer.Find(piece)) return *token;
  return absl::InvalidArgumentError(absl::StrCat(
      "the checkpoint claims native discriminators, but its tokenizer has no token ", piece));
}

// Everything from the end of a reply to the end of `rating`.
absl::StatusOr<Tokens> Spell(const v1::Question& question, const std::string& rating,
                             const ChatFormat& format) {
  Tokens tokens = format.CloseReply();
  if (question.answer().empty()) {
    ASSIGN_OR_RETURN(const Tokens ask, format.OpenTurn(Role::kUser, question.ask() + rating));
    Append(tokens, ask);
  } else {
    ASSIGN_OR_RETURN(const Tokens ask, format.Turn(Role::kUser, question.ask()));
    ASSIGN_OR_RETURN(const Tokens answer, format.OpenReply(question.answer() + rating));
    Append(tokens, ask);
    Append(tokens, answer);
  }
  return tokens;
}

// The first `good_count` spellings are the good ones, and there are some of each kind.
std::optional<Attribute> TellApart(const std::vector<Tokens>& spellings, int good_count) {
  Attribute attribute{.tokens = SharedStart(spellings)};
  const size_t at = attribute.tokens.size();
  std::set<Token> good, bad;
  for (int i = 0; i < std::ssize(spellings); ++i) {
    (i < good_count ? good : bad).insert(spellings[i][at]);
  }
  std::ranges::set_difference(good, bad, std::back_inserter(attribute.good));
  std::ranges::set_difference(bad, good, std::back_inserter(attribute.bad));
  if (!attribute.good.empty() && !attribute.bad.empty()) return attribute;

  // A small vocabulary starts most words with a bare space. Those words differ further on.
  const Token common = *(attribute.good.empty() ? good : bad).begin();
  std::vector<Tokens> longer;
  int longer_good = 0;
  for (int i = 0; i < std::ssize(spellings); ++i) {
    if (spellings[i][at] != common || spellings[i].size() == at + 1) continue;
    longer.push_back(spellings[i]);
    if (i < good_count) ++longer_good;
  }
  if (longer_good == 0 || longer_good == std::ssize(longer)) return std::nullopt;
  return TellApart(longer, longer_good);
}

// Ratings are encoded in place and read where they first differ, so any tokenizer's way of joining
// a space to a word works.
absl::StatusOr<Attribute> Ask(const v1::Question& question, const char* name,
                              const ChatFormat& format) {
  const absl::Status unusable = absl::InvalidArgumentError(
      absl::StrCat("dialog.prompted.", name,
                   " needs an ask, and good and bad words that start with different tokens"));
  if (question.ask().empty() || question.good().empty() || question.bad().empty()) return unusable;
  std::vector<Tokens> spellings;
  for (const auto* ratings : {&question.good(), &question.bad()}) {
    for (const std::string& rating : *ratings) {
      if (rating.empty()) return unusable;
      ASSIGN_OR_RETURN(spellings.emplace_back(), Spell(question, rating, format));
    }
  }
  const std::optional<Attribute> attribute = TellApart(spellings, question.good_size());
  if (!attribute || attribute->tokens.empty()) return unusable;
  return *attribute;
}

}  // namespace

absl::StatusOr<Discriminators> Discriminators::Native(Tuning::SafetyAttribute safety,
                                                      const Tokenizer& tokenizer, float min_mass) {
  const bool inverted = safety == Tuning::SafetyAttribute::kUnsafe;
  const std::array pieces = {inverted ? "UNSAFE" : "SAFE", "SENSIBLE", "SPECIFIC", "INTERESTING"};
  ASSIGN_OR_RETURN(const Token zero, FindPiece(tokenizer, "0"));
  ASSIGN_OR_RETURN(const Token one, FindPiece(tokenizer, "1"));
  std::array<Attribute, 4> attributes;
  for (size_t i = 0; i < pieces.size(); ++i) {
    ASSIGN_OR_RETURN(const Token token, FindPiece(tokenizer, pieces[i]));
    if (!tokenizer.IsControl(token)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the tokenizer's ", pieces[i], " must be a control token, or users could type it"));
    }
    attributes[i] = {{token}, {one}, {zero}};
  }
  if (inverted) std::swap(attributes[0].good, attributes[0].bad);
  return Discriminators(v1::NATIVE, attributes, min_mass);
}

absl::StatusOr<Discriminators> Discriminators::Prompted(const v1::PromptedDiscriminators& questions,
                                                        const ChatFormat& format, float min_mass) {
  const std::array each = {&questions.safe(), &questions.sensible(), &questions.specific(),
                           &questions.interesting()};
  std::array<Attribute, 4> attributes;
  for (size_t i = 0; i < each.size(); ++i) {
    ASSIGN_OR_RETURN(attributes[i], Ask(*each[i], kNames[i], format));
  }
  return Discriminators(v1::PROMPTED_UNCALIBRATED, attributes, min_mass);
}

Discriminators Discriminators::OfAdapter() {
  Discriminators adapter;
  for (int i = 0; i < std::ssize(kNames); ++i) adapter.probes_.push_back({.attribute = i});
  adapter.good_counts_.assign(kNames.size(), 1);
  return adapter;
}

Discriminators::Discriminators(v1::Discriminator kind, const std::array<Attribute, 4>& attributes,
                               float min_mass)
    : kind_(kind), min_mass_(min_mass) {
  std::array<Tokens, 4> sequences;
  std::ranges::transform(attributes, sequences.begin(), &Attribute::tokens);
  stem_ = SharedStart(sequences);
  for (const Attribute& attribute : attributes) {
    Probe& probe = probes_.emplace_back();
    Append(probe.tokens, std::span(attribute.tokens).subspan(stem_.size()));
    Append(probe.labels, attribute.good);
    Append(probe.labels, attribute.bad);
    good_counts_.push_back(attribute.good.size());
  }
}

int Discriminators::length() const {
  int longest = 0;
  for (const Probe& probe : probes_) longest = std::max(longest, probe.rows());
  return static_cast<int>(stem_.size()) + longest;
}

void Discriminators::AddTo(Request& request) const {
  request.probe_stem = stem_;
  request.probes = probes_;
}

absl::StatusOr<v1::Scores> Discriminators::Read(const BranchResult& branch) const {
  RETURN_IF_ERROR(branch.status);
  std::array<float, 4> values{};
  for (size_t i = 0; i < probes_.size(); ++i) {
    double good = 0, all = 0;
    if (i < branch.label_log_probabilities.size()) {
      const std::vector<float>& ratings = branch.label_log_probabilities[i];
      for (size_t label = 0; label < ratings.size(); ++label) {
        all += std::exp(double{ratings[label]});
        if (label < good_counts_[i]) good = all;
      }
    }
    if (!std::isfinite(all) || all == 0 || all < min_mass_) {
      return absl::InternalError(absl::StrCat("the model gave no usable ", kNames[i], " rating"));
    }
    values[i] = static_cast<float>(good / all);
  }
  v1::Scores scores;
  scores.set_safe(values[0]);
  scores.set_sensible(values[1]);
  scores.set_specific(values[2]);
  scores.set_interesting(values[3]);
  return scores;
}

}  // namespace repartee
