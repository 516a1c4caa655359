#include "src/engine/turn.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "src/engine/admission.h"

namespace repartee {
namespace {

// SplitMix64's step: a bijection that mixes every bit.
uint64_t Mix(uint64_t x) {
  x += 0x9E3779B97F4A7C15;
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

template <typename Container>
int Size(const Container& container) {
  return static_cast<int>(container.size());
}

// Takes all of `cost` out of `room`, or nothing.
bool Spend(StepLimits& room, int rows, int readouts, int draws, int lookups) {
  if (rows > room.rows || readouts > room.readouts || draws > room.draws ||
      lookups > room.lookups) {
    return false;
  }
  room = {room.rows - rows, room.readouts - readouts, room.draws - draws, room.lookups - lookups};
  return true;
}

// Adds pages to the batch's page list, and returns the entry of their first slot.
int ListPages(const std::vector<int32_t>& pages, Batch& batch) {
  const int first_entry = Size(batch.pages) * kPageSize;
  batch.pages.insert(batch.pages.end(), pages.begin(), pages.end());
  return first_entry;
}

void ReadOutLastRow(Batch& batch) { batch.readouts.push_back(Size(batch.rows) - 1); }

float LogSigmoid(float x) { return std::min(x, 0.0F) - std::log1p(std::exp(-std::abs(x))); }

absl::Status NotFinite() { return absl::InternalError("the model's logits are not finite"); }

}  // namespace

float UniformFor(uint64_t seed, int candidate, int step) {
  return static_cast<float>(Mix(Mix(Mix(seed) + candidate) + step) >> 40) * 0x1p-24F;
}

Turn::Turn(Request request, PagePool& pool, bool share_context)
    : request_(std::move(request)),
      pool_(pool),
      share_context_(share_context),
      branches_(request_.sampling.count + request_.given.size()) {
  // A value that a failure leaves unset must not pass for a score.
  constexpr float kUnset = std::numeric_limits<float>::quiet_NaN();
  for (int i = 0; i < Size(branches_); ++i) {
    Branch& branch = branches_[i];
    branch.sampling = i < request_.sampling.count;
    branch.given = !branch.sampling;
    if (branch.given) {
      branch.result.tokens = request_.given[i - request_.sampling.count];
      branch.result.log_probabilities.assign(branch.result.tokens.size(), kUnset);
    }
    for (const Probe& probe : request_.probes) {
      branch.result.label_log_probabilities.emplace_back(probe.attribute ? 2 : probe.labels.size(),
                                                         kUnset);
    }
  }
}

Turn::~Turn() {
  for (const Branch& branch : branches_) pool_.Release(branch.pages);
  pool_.Release(trunk_pages_);
}

int Turn::KeysWanted(const Branch& branch) const {
  return static_cast<int>(BranchKeys(request_, Size(branch.result.tokens)));
}

bool Turn::HasRowsToPlan(const Branch& branch) const {
  return branch.result.status.ok() &&
         (branch.keys < KeysWanted(branch) || branch.probes < Size(request_.probes));
}

Token Turn::TokenAt(const Branch& branch, int index) const {
  const Tokens& known = branch.result.tokens;
  if (index < Size(known)) return known[index];
  // With at most two steps in flight, a draw that is not back yet is in the previous one.
  if (branch.sampling) return PendingToken(branch.latest_draw);
  return request_.probe_stem[index - Size(known)];
}

void Turn::ClaimSampling(StepLimits& room) {
  for (Branch& branch : branches_) {
    if (!branch.sampling || branch.draws == 0) continue;
    if (branch.draws == request_.sampling.max_tokens) continue;
    if (!Spend(room, 1, 1, 1, 0)) return;
    branch.claimed_keys = 1;
    ++claimed_rows_;
  }
}

bool Turn::ClaimRest(StepLimits& room) {
  const int rows_before = room.rows;
  const bool served = ClaimTrunk(room) && std::ranges::all_of(branches_, [&](Branch& branch) {
                        return branch.sampling || ClaimBranch(branch, room);
                      });
  claimed_rows_ += rows_before - room.rows;
  return served;
}

bool Turn::ClaimTrunk(StepLimits& room) {
  if (trunk_keys_ == prompt_size()) return true;
  if (room.rows == 0) return false;
  if (!started_) {
    // As late as possible, to profit from the turns ahead. The last token is run for its logits.
    trunk_pages_ = pool_.AcquirePrefix(request_.cache_scope,
                                       std::span(request_.prompt).first(prompt_size() - 1));
    published_pages_ = Size(trunk_pages_);
    trunk_keys_ = cached_tokens_ = published_pages_ * kPageSize;
    started_ = true;
    started_at_ = Clock::now();
  }
  const int left = prompt_size() - trunk_keys_;
  const int readouts = branches_.empty() ? 0 : 1;
  if (Spend(room, left, readouts, request_.sampling.count, Size(request_.given))) {
    claimed_trunk_keys_ = left;
    return true;
  }
  claimed_trunk_keys_ = std::min(left - 1, room.rows);
  room.rows -= claimed_trunk_keys_;
  return false;
}

bool Turn::ClaimBranch(Branch& branch, StepLimits& room) {
  if (!HasRowsToPlan(branch)) return true;
  const int predicting = branch.given ? Size(branch.result.tokens) - 1 : 0;
  for (int key = branch.keys; key < KeysWanted(branch); ++key) {
    const int reads = key < predicting ? 1 : 0;
    if (!Spend(room, 1, reads, 0, reads)) return false;
    ++branch.claimed_keys;
  }
  for (int i = branch.probes; i < Size(request_.probes); ++i) {
    const Probe& probe = request_.probes[i];
    if (!Spend(room, probe.rows(), probe.attribute ? 0 : 1, 0, Size(probe.labels))) return false;
    ++branch.claimed_probes;
    claimed_probe_rows_ += probe.rows();
  }
  return true;
}

void Turn::Grow(std::vector<int32_t>& pages, int keys) {
  while (Size(pages) * kPageSize < keys) pages.push_back(pool_.Take());
}

void Turn::Append(int64_t step, Batch& batch) {
  if (claimed_rows_ == 0) return;
  awaited_.push_back(
      {.step = step, .first_draw = batch.draws.size(), .first_lookup = batch.lookups.size()});
  AppendRows(/*with_probes=*/!ProbesAttributes(request_), batch);
}

void Turn::AppendAttributes(Batch& batch) {
  if (claimed_rows_ == 0) return;
  awaited_.back().first_rating = batch.attributes.size();
  AppendRows(/*with_probes=*/true, batch);
}

void Turn::AppendRows(bool with_probes, Batch& batch) {
  const int rows_left = with_probes ? 0 : claimed_probe_rows_;
  const int context_keys = trunk_keys_ + claimed_trunk_keys_;
  Grow(trunk_pages_, context_keys);
  Grow(scratch_pages_, claimed_probe_rows_);
  const int context_entry = ListPages(trunk_pages_, batch);
  int scratch_entry = ListPages(scratch_pages_, batch);
  const auto next_rows_read_context = [&](int rows) {
    if (rows > 0) batch.spans.push_back({Size(batch.rows), rows, 0, context_keys, context_entry});
  };

  next_rows_read_context(share_context_ ? claimed_rows_ - rows_left : claimed_trunk_keys_);
  if (claimed_trunk_keys_ > 0) AppendTrunk(batch);
  for (Branch& branch : branches_) {
    int rows = branch.claimed_keys;
    const int probes = with_probes ? branch.claimed_probes : 0;
    for (const Probe& probe : std::span(request_.probes).subspan(branch.probes, probes)) {
      rows += probe.rows();
    }
    if (rows == 0) continue;
    if (!share_context_) next_rows_read_context(rows);
    if (const int keys = branch.keys + branch.claimed_keys; keys > 0) {
      Grow(branch.pages, keys);
      batch.spans.push_back(
          {Size(batch.rows), rows, prompt_size(), keys, ListPages(branch.pages, batch)});
    }
    AppendKeys(branch, batch);
    if (with_probes) AppendProbes(branch, scratch_entry, batch);
  }
  claimed_rows_ = claimed_probe_rows_ = rows_left;
}

void Turn::AppendTrunk(Batch& batch) {
  for (; claimed_trunk_keys_ > 0; --claimed_trunk_keys_) {
    const int key = trunk_keys_++;
    batch.rows.push_back({request_.prompt[key], key, KeySlot(trunk_pages_.data(), key)});
  }
  if (trunk_keys_ < prompt_size()) return;
  awaited_.back().ends_prefill = true;
  if (!branches_.empty()) ReadOutLastRow(batch);
  for (Branch& branch : branches_) {
    BranchResult& result = branch.result;
    if (branch.sampling) {
      AppendDraw(branch, batch);
    } else if (!result.tokens.empty()) {
      AppendLookup(branch, result.tokens[0], result.log_probabilities[0], batch);
    }
  }
}

void Turn::AppendKeys(Branch& branch, Batch& batch) {
  BranchResult& result = branch.result;
  for (; branch.claimed_keys > 0; --branch.claimed_keys) {
    const int key = branch.keys++;
    batch.rows.push_back(
        {TokenAt(branch, key), prompt_size() + key, KeySlot(branch.pages.data(), key)});
    if (branch.sampling) {
      ReadOutLastRow(batch);
      AppendDraw(branch, batch);
    } else if (branch.given && key + 1 < Size(result.tokens)) {
      ReadOutLastRow(batch);
      AppendLookup(branch, result.tokens[key + 1], result.log_probabilities[key + 1], batch);
    }
  }
}

void Turn::AppendProbes(Branch& branch, int& scratch_entry, Batch& batch) {
  for (; branch.claimed_probes > 0; --branch.claimed_probes) {
    const int index = branch.probes++;
    const Probe& probe = request_.probes[index];
    std::vector<float>& labels = branch.result.label_log_probabilities[index];
    const int position = prompt_size() + branch.keys;
    batch.spans.push_back({Size(batch.rows), probe.rows(), position, probe.rows(), scratch_entry});
    for (int i = 0; i < probe.rows(); ++i) {
      batch.rows.push_back({probe.attribute ? 0 : probe.tokens[i], position + i,
                            KeySlot(batch.pages.data(), scratch_entry++)});
    }
    if (probe.attribute) {
      batch.attributes.push_back(*probe.attribute);
      awaited_.back().ratings.push_back({&branch, labels.data()});
      ++branch.awaited_values;
      continue;
    }
    ReadOutLastRow(batch);
    for (int i = 0; i < Size(probe.labels); ++i) {
      AppendLookup(branch, probe.labels[i], labels[i], batch);
    }
  }
}

void Turn::AppendDraw(Branch& branch, Batch& batch) {
  const Sampling& sampling = request_.sampling;
  const int candidate = static_cast<int>(&branch - branches_.data());
  branch.latest_draw = Size(batch.draws);
  batch.draws.push_back({.readout = Size(batch.readouts) - 1,
                         .top_k = sampling.top_k,
                         .top_p = sampling.top_p,
                         .temperature = sampling.temperature,
                         .uniform = UniformFor(sampling.seed, candidate, branch.draws++)});
  awaited_.back().draws.push_back(&branch);
}

void Turn::AppendLookup(Branch& branch, Token token, float& destination, Batch& batch) {
  batch.lookups.push_back({.readout = Size(batch.readouts) - 1, .token = token});
  awaited_.back().lookups.push_back({&branch, &destination});
  ++branch.awaited_values;
}

void Turn::SettlePages() {
  // Steps run in order, so later ones may read or overwrite these pages before this one has run.
  pool_.Release(scratch_pages_);
  scratch_pages_.clear();
  pool_.Publish(request_.cache_scope, std::span(request_.prompt).first(trunk_keys_), trunk_pages_,
                std::exchange(published_pages_, trunk_keys_ / kPageSize));
}

void Turn::Absorb(int64_t step, const StepResult& result) {
  if (awaited_.empty() || awaited_.front().step != step) return;
  const Awaited& awaited = awaited_.front();
  const Clock::time_point now = Clock::now();
  if (awaited.ends_prefill) {
    prefilled_ = true;
    prefilled_at_ = sampled_at_ = now;
  }
  for (size_t i = 0; i < awaited.draws.size(); ++i) {
    Branch& branch = *awaited.draws[i];
    if (!branch.sampling) continue;  // The draw was planned before the branch was seen to end.
    AbsorbDraw(branch, result.draws[awaited.first_draw + i]);
    sampled_at_ = now;
  }
  const auto receive = [](Branch& branch, float value) {
    if (!std::isfinite(value)) branch.result.status = NotFinite();
    --branch.awaited_values;
  };
  for (size_t i = 0; i < awaited.lookups.size(); ++i) {
    const auto [branch, destination] = awaited.lookups[i];
    *destination = result.lookups[awaited.first_lookup + i];
    receive(*branch, *destination);
  }
  for (size_t i = 0; i < awaited.ratings.size(); ++i) {
    const auto [branch, yes_and_no] = awaited.ratings[i];
    const float log_odds = result.ratings[awaited.first_rating + i];
    yes_and_no[0] = LogSigmoid(log_odds);
    yes_and_no[1] = LogSigmoid(-log_odds);
    receive(*branch, log_odds);
  }
  awaited_.pop_front();
}

void Turn::AbsorbDraw(Branch& branch, const Drawn& drawn) {
  BranchResult& result = branch.result;
  if (!std::isfinite(drawn.log_probability)) {
    result.status = NotFinite();
    branch.sampling = false;
    return;
  }
  result.log_probabilities.push_back(drawn.log_probability);
  result.stopped = std::ranges::count(request_.sampling.stop_tokens, drawn.token) > 0;
  if (result.stopped) {
    // A step in flight may be storing the stop token's key, which the stem then overwrites.
    branch.keys = std::min(branch.keys, Size(result.tokens));
  } else {
    result.tokens.push_back(drawn.token);
  }
  branch.sampling = !result.stopped && Size(result.tokens) < request_.sampling.max_tokens;
}

bool Turn::finished() const {
  return prefilled_ && std::ranges::all_of(branches_, [&](const Branch& branch) {
           return !branch.sampling && !HasRowsToPlan(branch) && branch.awaited_values == 0;
         });
}

Response Turn::TakeResponse() {
  Response response{.cached_tokens = cached_tokens_,
                    .queued = started_at_ - arrived_at_,
                    .prefill = prefilled_at_ - started_at_,
                    .sampling = sampled_at_ - prefilled_at_,
                    .scoring = Clock::now() - sampled_at_};
  for (Branch& branch : branches_) response.branches.push_back(std::move(branch.result));
  return response;
}

}  // namespace repartee
