#include "tests/engine/fake_executor.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "src/base/status.h"
#include "src/engine/turn.h"

namespace repartee {
namespace {

constexpr uint64_t kPoisoned = 0;
constexpr uint64_t kEmpty = 1;

uint64_t Stir(uint64_t state, uint64_t value) {
  state = (state + value + 1) * 0x9FB21C651E98DF25;
  return state ^ (state >> 29);
}

uint64_t See(uint64_t state, Token token, bool starts_span) {
  if (state == kPoisoned || token == kPoison) return kPoisoned;
  return Stir(state, 2 * token + (starts_span ? 1 : 0));
}

uint64_t SeeAll(uint64_t state, const Tokens& tokens, bool starts_span) {
  for (const Token token : tokens) state = See(state, token, std::exchange(starts_span, false));
  return state;
}

float LogProbability(uint64_t state, Token token) {
  return state == kPoisoned ? NAN : -static_cast<float>(Stir(state, token) % 1000003);
}

// Stands for an attribute's embedding.
Token TokenOfAttribute(int attribute) { return kFakeTokenCount + attribute; }

// The log-sigmoid of odds so low is the log-odds themselves, and that of their opposite is 0.
float LogOdds(uint64_t state) { return LogProbability(state, 0) - 200; }

}  // namespace

FakeExecutor::FakeExecutor(int steps_in_flight, int pages, StepLimits limits)
    : capacity_{limits,          pages,           /*window=*/8192,
                kFakeTokenCount, steps_in_flight, /*has_adapter=*/true},
      cache_(static_cast<size_t>(pages) * kPageSize) {}

Drawn FakeExecutor::DrawFrom(uint64_t state, float uniform) const {
  const int choices = poisonous ? kFakeTokenCount : kPoison;
  const auto token = static_cast<Token>(Stir(state, std::bit_cast<uint32_t>(uniform)) % choices);
  return {token, LogProbability(state, token)};
}

absl::Status FakeExecutor::Submit(const Batch& batch) {
  RETURN_IF_ERROR(CheckBatch(batch, capacity_.step, capacity_.pages, capacity_.token_count));
  if (std::ssize(results_) == capacity_.steps_in_flight) {
    return absl::InternalError("too many steps are in flight");
  }
  batches.push_back(batch);
  for (const Row& row : batch.rows) {
    if (row.token < 0 &&
        (results_.empty() || PendingToken(row.token) >= std::ssize(previous_draws_))) {
      return absl::InternalError("a pending token names no draw in flight");
    }
    const Token token = row.token < 0 ? previous_draws_[PendingToken(row.token)].token : row.token;
    cache_[row.slot] = {token, row.position};
  }

  for (int r = batch.token_rows(); r < std::ssize(batch.rows); ++r) {
    cache_[batch.rows[r].slot].token = TokenOfAttribute(batch.attributes[r - batch.token_rows()]);
  }

  std::vector<uint64_t> states(batch.rows.size(), kEmpty);
  std::vector<int> seen(batch.rows.size());
  for (const Span& span : batch.spans) {
    for (int r = span.first_row; r < span.first_row + span.row_count; ++r) {
      const int visible =
          std::min(span.key_count, batch.rows[r].position - span.first_position + 1);
      for (int i = 0; i < visible; ++i) {
        const Key& key = cache_[KeySlot(batch.pages.data(), span.first_entry + i)];
        if (key.position != seen[r]++ || key.position != span.first_position + i) {
          return absl::InternalError("a row sees a key out of place");
        }
        states[r] = See(states[r], key.token, i == 0);
      }
    }
  }

  StepResult& result = results_.emplace_back();
  for (const Draw& draw : batch.draws) {
    result.draws.push_back(DrawFrom(states[batch.readouts[draw.readout]], draw.uniform));
  }
  for (const Lookup& lookup : batch.lookups) {
    result.lookups.push_back(LogProbability(states[batch.readouts[lookup.readout]], lookup.token));
  }
  for (int r = batch.token_rows(); r < std::ssize(batch.rows); ++r) {
    result.ratings.push_back(LogOdds(states[r]));
  }
  previous_draws_ = result.draws;
  return absl::OkStatus();
}

absl::StatusOr<StepResult> FakeExecutor::Collect() {
  if (before_collect) RETURN_IF_ERROR(before_collect());
  if (results_.empty()) return absl::InternalError("no step is in flight");
  StepResult result = std::move(results_.front());
  results_.pop_front();
  return result;
}

Response FakeExecutor::Expected(const Request& request) const {
  const Sampling& sampling = request.sampling;
  Response response;
  for (int index = 0; index < sampling.count + std::ssize(request.given); ++index) {
    BranchResult& branch = response.branches.emplace_back();
    const auto checked = [&](float log_probability) {
      if (std::isnan(log_probability)) branch.status = absl::InternalError("poisoned");
      return log_probability;
    };
    uint64_t state = SeeAll(kEmpty, request.prompt, true);
    const auto append = [&](Token token) {
      state = See(state, token, branch.tokens.empty());
      branch.tokens.push_back(token);
    };
    if (index < sampling.count) {
      for (int step = 0; step < sampling.max_tokens && !branch.stopped; ++step) {
        const Drawn drawn = DrawFrom(state, UniformFor(sampling.seed, index, step));
        branch.log_probabilities.push_back(checked(drawn.log_probability));
        branch.stopped = std::ranges::count(sampling.stop_tokens, drawn.token) > 0;
        if (!branch.stopped) append(drawn.token);
      }
    } else {
      for (const Token token : request.given[index - sampling.count]) {
        branch.log_probabilities.push_back(checked(LogProbability(state, token)));
        append(token);
      }
    }
    state = SeeAll(state, request.probe_stem, branch.tokens.empty());
    for (const Probe& probe : request.probes) {
      std::vector<float>& values = branch.label_log_probabilities.emplace_back();
      if (probe.attribute) {
        values = {checked(LogOdds(See(state, TokenOfAttribute(*probe.attribute), true))), 0};
      }
      for (const Token label : probe.labels) {
        values.push_back(checked(LogProbability(SeeAll(state, probe.tokens, true), label)));
      }
    }
  }
  return response;
}

}  // namespace repartee
