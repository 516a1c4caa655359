#include "src/engine/scheduler.h"

#include <cmath>
#include <map>
#include <set>

#include "src/engine/admission.h"
#include "tests/engine/fake_executor.h"
#include "tests/engine/turns.h"

namespace repartee {
namespace {

using absl::StatusCode;

// Drives a scheduler by hand, and compares each response with the fake's own answer.
struct Rig {
  explicit Rig(FakeExecutor fake, const EngineOptions& options = {})
      : executor(std::move(fake)), scheduler(executor.capacity(), options) {}

  // Returns the request's key in `outcomes`.
  absl::StatusOr<Scheduler::Ticket> Submit(const Request& request) {
    const auto ticket = std::make_shared<Scheduler::Ticket>();
    ASSIGN_OR_RETURN(*ticket, scheduler.Submit(request, [=, this](absl::StatusOr<Response> result) {
      if (result.ok()) ExpectSameBranches(*result, executor.Expected(request));
      EXPECT_TRUE(outcomes.emplace(*ticket, std::move(result)).second) << "it ended twice";
    }));
    return *ticket;
  }

  // Submits or collects one step, as the engine would. False when there is nothing to do.
  bool Advance() {
    absl::Status status;
    if (scheduler.Plan(batch)) {
      status = executor.Submit(batch);
    } else if (scheduler.steps_in_flight() > 0) {
      const absl::StatusOr<StepResult> result = executor.Collect();
      status = result.status();
      if (result.ok()) scheduler.Complete(*result);
    } else {
      return false;
    }
    EXPECT_OK(status);
    return status.ok();
  }

  void Drain() {
    while (Advance()) {
    }
    const EngineStatistics statistics = scheduler.statistics();
    EXPECT_EQ(statistics.running + statistics.queued, 0);
    EXPECT_EQ(statistics.pages_in_use, 0);
  }

  Response Run(const Request& request) {
    const Scheduler::Ticket ticket = Submit(request).value();
    Drain();
    return outcomes.at(ticket).value();
  }

  FakeExecutor executor;
  Scheduler scheduler;
  Batch batch;
  std::map<Scheduler::Ticket, absl::StatusOr<Response>> outcomes;
};

// The parameter is the number of steps in flight.
class SchedulerTest : public testing::TestWithParam<int> {
 protected:
  static FakeExecutor Fake(int pages = 256, StepLimits limits = {}) {
    return FakeExecutor(GetParam(), pages, limits);
  }
};
INSTANTIATE_TEST_SUITE_P(Depth, SchedulerTest, testing::Values(1, 2));

TEST_P(SchedulerTest, StandardTurnReadsItsContextThroughOneSpan) {
  Rig rig(Fake());
  rig.Run(SomeTurn(256, 16, 32));
  const std::vector<Batch>& batches = rig.executor.batches;
  ASSERT_EQ(batches.size(), 1 + 31 + 1);
  EXPECT_EQ(batches[0].readouts.size(), 1);
  EXPECT_EQ(batches[1].rows.size(), 16);
  EXPECT_EQ(batches[1].spans.size(), 1 + 16);
  EXPECT_EQ(batches[1].rows[0].token < 0, GetParam() == 2) << "planned before the draw was back";
  EXPECT_EQ(batches[32].rows.size(), 16 + 64);
  EXPECT_EQ(batches[32].spans.size(), 1 + 16 + 64);
}

TEST_P(SchedulerTest, AttributeRowsJoinTheLastTokensAndAskForNoLogits) {
  Rig rig(Fake());
  rig.Run(WithAttributes(SomeTurn(256, 16, 32)));
  ASSERT_EQ(rig.executor.batches.size(), 1 + 31 + 1);
  const Batch& last = rig.executor.batches.back();
  EXPECT_EQ(last.token_rows(), 16);
  EXPECT_EQ(last.attributes.size(), 64);
  EXPECT_TRUE(last.readouts.empty());
}

TEST_P(SchedulerTest, WithoutSharingEachBranchReadsTheContext) {
  Rig rig(Fake(), {.share_context = false});
  rig.Run(SomeTurn(100, 16, 4));
  EXPECT_EQ(rig.executor.batches[1].spans.size(), 16 + 16);
}

TEST_P(SchedulerTest, EightLongTurnsSampleTogether) {
  Rig rig(Fake(1024, {.rows = 2048}));
  for (int seed = 0; seed < 8; ++seed) ASSERT_OK(rig.Submit(SomeTurn(1024, 16, 32, seed)));
  rig.Drain();
  const auto is_full = [](const Batch& b) { return b.rows.size() == 128 && b.draws.size() == 128; };
  EXPECT_GE(std::ranges::count_if(rig.executor.batches, is_full), 27);
}

TEST_P(SchedulerTest, SamplingGoesBeforePrefill) {
  Rig rig(Fake(256, {.rows = 32}));
  ASSERT_OK(rig.Submit(SomeTurn(8, 16, 10)));
  ASSERT_OK(rig.Submit(SomeTurn(1000, 1, 1, 1)));
  rig.Drain();
  for (int step = 1; step < 10; ++step) {
    EXPECT_EQ(rig.executor.batches[step].draws.size(), 16);
    EXPECT_EQ(rig.executor.batches[step].rows.size(), 32);
  }
}

TEST_P(SchedulerTest, ScoresAFinishedBranchWhileOthersSample) {
  Rig rig(Fake());
  Request request = SomeTurn(20, 16, 40);
  request.sampling.stop_tokens = {0, 1, 2};
  rig.Run(request);
  EXPECT_TRUE(std::ranges::any_of(rig.executor.batches, [](const Batch& batch) {
    return !batch.draws.empty() && !batch.lookups.empty();
  }));
}

TEST_P(SchedulerTest, ChunksALongGivenBranch) {
  Rig rig(Fake(257));
  const Response response = rig.Run({.prompt = {1}, .given = {SomeTokens(4095, 1)}});
  EXPECT_EQ(response.branches[0].log_probabilities.size(), 4095);
  EXPECT_EQ(rig.scheduler.statistics().rows, 4095);
}

TEST_P(SchedulerTest, ReusesWholePagesWithinAScope) {
  for (const auto& [length, cached] : {std::pair{31, 16}, {32, 16}, {33, 32}}) {
    Rig rig(Fake());
    Request request{.prompt = SomeTokens(length, 1), .given = {SomeTokens(33, 2)}};
    EXPECT_EQ(rig.Run(request).cached_tokens, 0);
    EXPECT_EQ(rig.Run(request).cached_tokens, cached);
    request.cache_scope = "another tenant";
    EXPECT_EQ(rig.Run(request).cached_tokens, 0);
  }
}

TEST_P(SchedulerTest, NeverDeadlocksOnAFullCache) {
  Rig rig(Fake(64));
  EXPECT_TRUE(FailsWith(rig.Submit(SomeTurn(29 * kPageSize, 16, 32)), StatusCode::kInvalidArgument,
                        "needs 1040 tokens of cache, but there are only 1024"));
  rig.Run(SomeTurn(28 * kPageSize, 16, 32));

  ASSERT_EQ(PeakPages(SomeTurn(64, 16, 32), {}), 40);
  ASSERT_OK(rig.Submit(SomeTurn(64, 16, 32, 1)));
  ASSERT_OK(rig.Submit(SomeTurn(64, 16, 32, 2)));
  EXPECT_EQ(rig.scheduler.statistics().queued, 1);
  rig.Drain();
  EXPECT_EQ(rig.outcomes.size(), 3);
}

TEST_P(SchedulerTest, BoundsItsQueue) {
  Rig rig(Fake(), {.max_running = 2, .max_queued = 1});
  for (int i = 0; i < 3; ++i) ASSERT_OK(rig.Submit(SomeTurn(5, 2, 2)));
  EXPECT_TRUE(FailsWith(rig.Submit(SomeTurn(5, 2, 2)), StatusCode::kResourceExhausted));
  rig.Drain();
  EXPECT_OK(rig.Submit(SomeTurn(5, 2, 2)));
}

TEST_P(SchedulerTest, NonFiniteLogitsFailOnlyTheirBranch) {
  Rig rig(Fake());
  Request request = SomeTurn(20, 2, 3);
  request.given = {{1, kPoison, 2}, {1, 2, kPoison}, {1, 2}};
  std::vector<bool> sound;
  for (const BranchResult& branch : rig.Run(request).branches) sound.push_back(branch.status.ok());
  EXPECT_THAT(sound, testing::ElementsAre(true, true, false, false, true));
}

TEST_P(SchedulerTest, CancellingAtAnyMomentFreesEveryPage) {
  int cancellations = 0;
  for (bool finished = false; !finished; ++cancellations) {
    Rig rig(Fake(256, {.rows = 16}), {.max_running = 1});
    ASSERT_OK(rig.Submit(SomeTurn(20, 2, 3, 1)));
    ASSERT_OK_AND_ASSIGN(const auto ticket, rig.Submit(SomeTurn(40, 8, 4, 2)));
    ASSERT_OK_AND_ASSIGN(const auto next, rig.Submit(SomeTurn(50, 2, 3, 2)));
    for (int i = 0; i < cancellations; ++i) rig.Advance();
    rig.scheduler.End(ticket, absl::CancelledError());
    finished = rig.outcomes.at(ticket).ok();
    rig.Drain();
    EXPECT_OK(rig.outcomes.at(next));
  }
  EXPECT_GT(cancellations, 20);
}

Request RandomRequest(std::mt19937_64& random, int longest_probe) {
  const auto below = [&](int bound) { return static_cast<int>(random() % bound); };
  const auto tokens = [&](int least, int most) {
    return SomeTokens(least + below(most - least + 1), random());
  };
  // Few seeds, so that prompts share prefixes.
  Request request{.prompt = SomeTokens(1 + below(70), below(3)),
                  .sampling = {.count = below(6), .max_tokens = 1 + below(20), .seed = random()},
                  .probe_stem = tokens(0, 20 * below(2)),
                  .cache_scope = below(4) == 0 ? "other" : ""};
  request.prompt[below(std::ssize(request.prompt))] += below(2);
  request.sampling.stop_tokens = tokens(0, 10);
  for (int i = below(3); i > 0; --i) request.given.push_back(tokens(0, 40 * below(2)));
  const bool adapted = below(2) == 0;
  for (int i = below(4); i > 0; --i) {
    request.probes.push_back(adapted ? Probe{.attribute = below(kAttributes)}
                                     : Probe{tokens(1, longest_probe), tokens(0, 3)});
  }
  return request;
}

TEST_P(SchedulerTest, RandomTrafficMatchesTheReference) {
  int answered = 0;
  for (uint64_t seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const auto from = [&](int least, int most) {
      return least + static_cast<int>(random() % (most - least + 1));
    };
    const StepLimits limits{from(1, 64), from(1, 16), from(5, 12), from(3, 12)};
    Rig rig(Fake(from(36, 100), limits),
            {.share_context = seed % 4 != 0, .max_running = from(1, 8)});
    rig.executor.poisonous = seed % 3 == 0;
    std::vector<Scheduler::Ticket> tickets;
    while (tickets.size() < 20) {
      const int action = from(0, 19);
      if (action < 2) {
        ASSERT_OK_AND_ASSIGN(tickets.emplace_back(),
                             rig.Submit(RandomRequest(random, std::min(limits.rows, 5))));
      } else if (action == 2 && !tickets.empty()) {
        rig.scheduler.End(tickets[random() % tickets.size()], absl::CancelledError());
      } else {
        rig.Advance();
      }
    }
    rig.Drain();
    EXPECT_EQ(rig.outcomes.size(), tickets.size());
    for (const auto& [ticket, outcome] : rig.outcomes) answered += outcome.ok() ? 1 : 0;
  }
  EXPECT_GT(answered, 1500);
}

TEST(UniformFor, IsUniformAndNeverRepeatsAStream) {
  std::set<std::pair<float, float>> streams;
  double sum = 0;
  for (uint64_t seed = 0; seed < 32; ++seed) {
    for (int candidate = 0; candidate < 32; ++candidate) {
      for (int step = 0; step < 32; ++step) {
        streams.emplace(UniformFor(seed, candidate, step), UniformFor(seed, candidate, step + 1));
        sum += UniformFor(seed, candidate, step);
      }
    }
  }
  EXPECT_EQ(streams.size(), 32 * 32 * 32);
  EXPECT_NEAR(sum / (32 * 32 * 32), 0.5, 0.01);
}

TEST(CheckRequest, NamesEachFault) {
  const ExecutorCapacity capacity{
      .pages = 64, .window = 256, .token_count = 40, .has_adapter = true};
  const std::pair<std::string, std::function<void(Request&)>> faults[] = {
      {"prompt is empty", [](Request& r) { r.prompt.clear(); }},
      {"prompt holds the id 40", [](Request& r) { r.prompt[0] = 40; }},
      {"given reply holds the id -1", [](Request& r) { r.given = {{-1}}; }},
      {"probe_stem", [](Request& r) { r.probe_stem = {40}; }},
      {"probe's length", [](Request& r) { r.probes[0].tokens.clear(); }},
      {"label list", [](Request& r) { r.probes[0].labels = {40}; }},
      {"attribute must be", [](Request& r) { r.probes = {{.attribute = kAttributes}}; }},
      {"takes no tokens", [](Request& r) { r.probes[0].attribute = 0; }},
      {"some have none", [](Request& r) { r.probes[1] = {.attribute = 0}; }},
      {"candidate count", [](Request& r) { r.sampling.count = -1; }},
      {"candidate count", [](Request& r) { r.sampling.count = INT32_MAX; }},
      {"max_tokens", [](Request& r) { r.sampling.max_tokens = 0; }},
      {"max_tokens", [](Request& r) { r.sampling.max_tokens = INT32_MAX; }},
      {"top_k", [](Request& r) { r.sampling.top_k = 0; }},
      {"top_k", [](Request& r) { r.sampling.top_k = kMaxTopK + 1; }},
      {"top_p", [](Request& r) { r.sampling.top_p = 0; }},
      {"top_p", [](Request& r) { r.sampling.top_p = NAN; }},
      {"top_p", [](Request& r) { r.sampling.top_p = 1.5; }},
      {"temperature", [](Request& r) { r.sampling.temperature = -1; }},
      {"temperature", [](Request& r) { r.sampling.temperature = NAN; }},
      {"temperature", [](Request& r) { r.sampling.temperature = INFINITY; }},
      {"257 tokens long", [](Request& r) { r.probe_stem = {1}; }}};
  const Request sound = SomeTurn(250, 2, 5);
  EXPECT_OK(CheckRequest(sound, capacity));
  for (const auto& [message, spoil] : faults) {
    Request request = sound;
    spoil(request);
    EXPECT_TRUE(FailsWith(CheckRequest(request, capacity), StatusCode::kInvalidArgument, message))
        << message;
  }
}

}  // namespace
}  // namespace repartee
