#include "tools/bench/bench.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <latch>
#include <random>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/common/step.h"
#include "src/base/clock.h"
#include "src/base/status.h"
#include "src/batch/batch.h"

namespace repartee {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr int kMaxConcurrency = 1024;

struct TimedTurn {
  absl::StatusOr<Response> response;
  Clock::time_point start, end;
};

absl::Status CheckOptions(const BenchOptions& options, int window) {
  const auto check = [](const char* name, int value, int least, int most) {
    if (value >= least && value <= most) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat(name, " must be from ", least, " to ", most, ", not ", value));
  };
  constexpr int kAny = 1'000'000'000;
  RETURN_IF_ERROR(check("context", options.context, 1, window));
  RETURN_IF_ERROR(check("cached", options.cached, 0, options.context - 1));
  RETURN_IF_ERROR(check("candidates", options.candidates, 1, kAny));
  RETURN_IF_ERROR(check("concurrency", options.concurrency, 1, kMaxConcurrency));
  RETURN_IF_ERROR(check("warm_up", options.warm_up, 0, kAny));
  RETURN_IF_ERROR(check("repeats", options.repeats, 1, kAny));
  return check("token_count", options.token_count, 1, kAny);
}

Request NewTurn(const BenchOptions& options, std::mt19937_64& random) {
  static std::atomic<int64_t> scopes = 0;
  const auto some_tokens = [&](int count) {
    Tokens tokens(count);
    for (Token& token : tokens) token = static_cast<Token>(random() % options.token_count);
    return tokens;
  };
  Request request{
      .prompt = some_tokens(options.context),
      .sampling = {.count = options.candidates, .max_tokens = options.tokens, .seed = random()},
      .cache_scope = absl::StrCat("bench ", scopes++)};
  const Tokens ratings = some_tokens(2);
  for (int i = 0; i < kAttributes; ++i) {
    request.probes.push_back(options.adapter ? Probe{.attribute = i}
                                             : Probe{some_tokens(1), ratings});
  }
  return request;
}

absl::Status CheckWork(const BenchOptions& options, const Response& response) {
  for (const BranchResult& branch : response.branches) RETURN_IF_ERROR(branch.status);
  const int expected = options.cached / kPageSize * kPageSize;
  if (response.cached_tokens == expected) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("a turn found ", response.cached_tokens, " tokens in the cache, not ", expected,
                   ": the cache is too small for this many warm turns"));
}

absl::StatusOr<std::vector<TimedTurn>> RunRound(Generator& generator, const BenchOptions& options,
                                                std::mt19937_64& random) {
  std::vector<Request> requests;
  for (int i = 0; i < options.concurrency; ++i) {
    const Request& request = requests.emplace_back(NewTurn(options, random));
    if (options.cached == 0) continue;
    const Request history{
        .prompt = {request.prompt.begin(), request.prompt.begin() + options.cached},
        .cache_scope = request.cache_scope};
    RETURN_IF_ERROR(generator.Generate(history, {}).status());
  }

  std::vector<TimedTurn> turns(requests.size());
  std::latch ready(options.concurrency);
  std::vector<std::jthread> clients;
  clients.reserve(turns.size());
  for (size_t i = 0; i < turns.size(); ++i) {
    clients.emplace_back([&, i] {
      ready.arrive_and_wait();
      turns[i].start = Clock::now();
      turns[i].response = generator.Generate(requests[i], {});
      turns[i].end = Clock::now();
    });
  }
  clients.clear();

  for (const TimedTurn& turn : turns) {
    RETURN_IF_ERROR(turn.response.status());
    RETURN_IF_ERROR(CheckWork(options, *turn.response));
  }
  return turns;
}

double Median(std::vector<Seconds> times) {
  std::ranges::sort(times);
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]).count() / 2;
}

}  // namespace

absl::StatusOr<BenchResult> RunBench(Generator& generator, const BenchOptions& options) {
  RETURN_IF_ERROR(CheckOptions(options, generator.window()));
  std::mt19937_64 random(options.seed);
  std::vector<Seconds> rounds, whole, queued, prefill, sampling, scoring;
  for (int round = -options.warm_up; round < options.repeats; ++round) {
    ASSIGN_OR_RETURN(const std::vector<TimedTurn> turns, RunRound(generator, options, random));
    if (round < 0) continue;
    Clock::time_point start = turns[0].start;
    Clock::time_point end = turns[0].end;
    for (const TimedTurn& turn : turns) {
      start = std::min(start, turn.start);
      end = std::max(end, turn.end);
      whole.emplace_back(turn.end - turn.start);
      queued.push_back(turn.response->queued);
      prefill.push_back(turn.response->prefill);
      sampling.push_back(turn.response->sampling);
      scoring.push_back(turn.response->scoring);
    }
    rounds.emplace_back(end - start);
  }
  return BenchResult{.turn_seconds = Median(whole),
                     .fastest_turn_seconds = std::ranges::min(whole).count(),
                     .slowest_turn_seconds = std::ranges::max(whole).count(),
                     .turns_per_second = options.concurrency / Median(rounds),
                     .queued_seconds = Median(queued),
                     .prefill_seconds = Median(prefill),
                     .sampling_seconds = Median(sampling),
                     .scoring_seconds = Median(scoring)};
}

}  // namespace repartee
