// Whole turns on tiny checkpoints and the CPU back end.
#include "src/runtime/runtime.h"

#include <future>
#include <set>

#include "src/backend/cpu/cpu_backend.h"
#include "src/model/memory_plan.h"
#include "tests/engine/turns.h"
#include "tests/model/reference_logits.h"
#include "tests/model/thread_ranks.h"

namespace repartee {
namespace {

using absl::StatusCode;

// For the same sums in another order.
constexpr float kRounding = 2e-4F;

RuntimeOptions OptionsFor(const std::string& fixture, WeightFormat weights = WeightFormat::kF32) {
  return {.model = REPARTEE_SOURCE_DIR "/tests/fixtures/models/" + fixture,
          .device = Device::kCpu,
          .weights = weights,
          .threads = 1,
          .cache_tokens = 8192};
}

Response Generate(Runtime& runtime, const Request& request) {
  return runtime.engine().Generate(request, {}).value();
}

Response RunAlone(const RuntimeOptions& options, const Request& request) {
  return Generate(*StartRuntime(options).value(), request);
}

// Branches of many lengths, an empty one, a stem, and probes of several lengths.
Request VariedTurn() {
  Request request = SomeTurn(150, 16, 20, 11);
  for (Token token = 0; token < 320; token += 16) request.sampling.stop_tokens.push_back(token);
  request.given = {SomeTokens(33, 1), {}};
  request.probe_stem = SomeTokens(5, 2);
  request.probes[1].tokens = SomeTokens(7, 3);
  return request;
}

class TinyModelTest : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(Family, TinyModelTest, testing::Values("lamda", "llama", "qwen3"));

TEST_P(TinyModelTest, ForkedEqualsIndependent) {
  ASSERT_OK_AND_ASSIGN(const auto runtime, StartRuntime(OptionsFor(GetParam())));
  const Request turn = VariedTurn();
  for (const BranchResult& branch : Generate(*runtime, turn).branches) {
    for (const int probe : {0, 1}) {
      // Context, reply, stem, probe and label as one plain sequence.
      Tokens rest(turn.prompt.begin() + 1, turn.prompt.end());
      for (const Tokens& part : {branch.tokens, turn.probe_stem, turn.probes[probe].tokens}) {
        rest.insert(rest.end(), part.begin(), part.end());
      }
      rest.push_back(turn.probes[probe].labels[0]);
      const std::vector<float> plain =
          Generate(*runtime, {.prompt = {turn.prompt[0]}, .given = {rest}})
              .branches[0]
              .log_probabilities;
      for (size_t i = 0; i < branch.tokens.size(); ++i) {
        EXPECT_NEAR(branch.log_probabilities[i], plain[turn.prompt.size() - 1 + i], kRounding);
      }
      EXPECT_NEAR(branch.label_log_probabilities[probe][0], plain.back(), kRounding);
    }
  }
}

TEST_P(TinyModelTest, JointProbesEqualSeparateOnes) {
  ASSERT_OK_AND_ASSIGN(const auto runtime, StartRuntime(OptionsFor(GetParam())));
  const Request turn = VariedTurn();
  const Response joint = Generate(*runtime, turn);
  for (size_t probe = 0; probe < turn.probes.size(); ++probe) {
    Request single = turn;
    single.probes = {turn.probes[probe]};
    const Response separate = Generate(*runtime, single);
    for (size_t i = 0; i < joint.branches.size(); ++i) {
      EXPECT_EQ(separate.branches[i].label_log_probabilities[0],
                joint.branches[i].label_log_probabilities[probe]);
    }
  }
}

TEST_P(TinyModelTest, ChunkingSharingAndThreadsChangeNoBit) {
  for (const WeightFormat weights : {WeightFormat::kF32, WeightFormat::kInt8}) {
    const RuntimeOptions usual = OptionsFor(GetParam(), weights);
    const Response expected = RunAlone(usual, VariedTurn());
    RuntimeOptions chunked = usual, unshared = usual, threaded = usual;
    chunked.limits = {.rows = 7, .readouts = 3};
    unshared.engine.share_context = false;
    threaded.threads = 3;
    for (const RuntimeOptions& options : {chunked, unshared, threaded}) {
      ExpectSameBranches(RunAlone(options, VariedTurn()), expected);
    }
  }
}

TEST_P(TinyModelTest, ASeedGivesTheSameBitsAloneUnderLoadColdAndWarm) {
  for (const WeightFormat weights : {WeightFormat::kF32, WeightFormat::kInt8}) {
    const RuntimeOptions options = OptionsFor(GetParam(), weights);
    const Response alone = RunAlone(options, VariedTurn());
    ASSERT_OK_AND_ASSIGN(const auto runtime, StartRuntime(options));
    std::vector<std::future<Response>> load(7);
    for (int i = 0; i < std::ssize(load); ++i) {
      load[i] = std::async(std::launch::async, Generate, std::ref(*runtime),
                           SomeTurn(30 + 41 * i, 3 + i, 40, i));
    }
    for (const int cached_tokens : {0, 144}) {
      const Response response = Generate(*runtime, VariedTurn());
      EXPECT_EQ(response.cached_tokens, cached_tokens);
      ExpectSameBranches(response, alone);
    }
  }
}

class AdapterTest : public testing::TestWithParam<const char*> {
 protected:
  static RuntimeOptions Adapted(WeightFormat weights) {
    RuntimeOptions options = OptionsFor(GetParam(), weights);
    options.adapter = AdapterOfFixture(options.model);
    return options;
  }
};
INSTANTIATE_TEST_SUITE_P(Family, AdapterTest, testing::ValuesIn(kAdapterFixtures));

TEST_P(AdapterTest, MatchesTransformersAtEachRankCount) {
  for (const auto& [weights, tolerance] :
       {std::pair{WeightFormat::kF32, kRounding}, {WeightFormat::kInt8, 0.25F}}) {
    const RuntimeOptions alone = Adapted(weights);
    for (const int count : RankCounts(StartRuntime(alone).value()->info().model)) {
      float error = NAN;
      ASSERT_OK(RunOnThreadRanks(count, [&](Communicator& ranks) -> absl::Status {
        RuntimeOptions options = alone;
        options.ranks = &ranks;
        if (ranks.rank() != 0) return FollowRuntime(options);
        ASSIGN_OR_RETURN(const auto leader, StartRuntime(options));
        ASSIGN_OR_RETURN(error, RatingError(leader->engine(), options.model));
        return absl::OkStatus();
      }));
      EXPECT_LE(error, tolerance) << count << " ranks";
    }
  }
}

TEST_P(AdapterTest, ChangesNoBitOfGeneration) {
  for (const WeightFormat weights : {WeightFormat::kF32, WeightFormat::kInt8}) {
    Request unrated = VariedTurn();
    unrated.probes.clear();
    Response rated = RunAlone(Adapted(weights), WithAttributes(unrated));
    for (BranchResult& branch : rated.branches) branch.label_log_probabilities.clear();
    ExpectSameBranches(rated, RunAlone(OptionsFor(GetParam(), weights), unrated));
  }
}

TEST_P(AdapterTest, RatingsDependOnNothingButTheText) {
  const Request turn = WithAttributes(VariedTurn());
  for (const WeightFormat weights : {WeightFormat::kF32, WeightFormat::kInt8}) {
    const Response alone = RunAlone(Adapted(weights), turn);
    RuntimeOptions chunked = Adapted(weights), busy = chunked;
    chunked.limits = {.rows = 7, .readouts = 3};
    chunked.engine.share_context = false;
    ExpectSameBranches(RunAlone(chunked, turn), alone);

    busy.threads = 3;
    ASSERT_OK_AND_ASSIGN(const auto runtime, StartRuntime(busy));
    std::vector<std::future<Response>> load;
    for (const Request& other : {turn, VariedTurn(), WithAttributes(SomeTurn(70, 5, 9)), turn}) {
      load.push_back(std::async(std::launch::async, Generate, std::ref(*runtime), other));
    }
    ExpectSameBranches(load.front().get(), alone);
    ExpectSameBranches(load.back().get(), alone);

    Request given = WithAttributes({.prompt = turn.prompt, .given = {alone.branches[0].tokens}});
    EXPECT_EQ(Generate(*runtime, given).branches[0].label_log_probabilities,
              alone.branches[0].label_log_probabilities);
  }
}

TEST_P(AdapterTest, IsNeededForAttributes) {
  ASSERT_OK_AND_ASSIGN(const auto runtime, StartRuntime(OptionsFor(GetParam())));
  EXPECT_TRUE(FailsWith(runtime->engine().Generate(WithAttributes(VariedTurn()), {}),
                        StatusCode::kInvalidArgument, "no adapter"));
}

TEST(Sampling, CandidatesAndSeedsDiffer) {
  ASSERT_OK_AND_ASSIGN(const auto runtime, StartRuntime(OptionsFor("lamda")));
  Request request = SomeTurn(20, 16, 12);
  request.sampling.temperature = 1e6;  // Flat.
  std::set<Tokens> texts;
  for (const uint64_t seed : {0, 11, 12, 11}) {
    request.sampling.seed = seed;
    for (const BranchResult& branch : Generate(*runtime, request).branches) {
      texts.insert(branch.tokens);
    }
  }
  EXPECT_EQ(texts.size(), 3 * 16);
}

TEST(Sampling, ExtremeSettingsAreGreedy) {
  ASSERT_OK_AND_ASSIGN(const auto runtime, StartRuntime(OptionsFor("llama")));
  Request greedy = SomeTurn(20, 4, 12), zero = greedy, cold = greedy, narrow = greedy;
  greedy.sampling.top_k = 1;
  zero.sampling.temperature = 0;
  cold.sampling.temperature = 1e-30F;
  narrow.sampling.top_p = 1e-9F;
  for (const Request& request : {zero, cold, narrow}) {
    ExpectSameBranches(Generate(*runtime, request), Generate(*runtime, greedy));
  }
}

TEST(Sampling, NeverDrawsPadding) {
  RuntimeOptions options = OptionsFor("llama");
  options.token_count = 40;
  Request request = SomeTurn(20, 16, 12);
  request.sampling.top_k = kMaxTopK;
  for (const BranchResult& branch : RunAlone(options, request).branches) {
    EXPECT_OK(branch.status);
    EXPECT_THAT(branch.tokens, testing::Each(testing::Lt(40)));
  }
}

TEST(Runtime, TakesTheCpuForWhatAGpuCannotRun) {
  RuntimeOptions options = OptionsFor("lamda", WeightFormat::kF32);
  options.device = Device::kAuto;
  ASSERT_OK_AND_ASSIGN(const auto runtime, StartRuntime(options));
  EXPECT_FALSE(runtime->info().device.free_bytes.has_value());
  options.device = Device::kCuda;
  EXPECT_TRUE(FailsWith(StartRuntime(options), StatusCode::kInvalidArgument, "not f32"));
}

TEST(Runtime, NarrowsTheWindowToASmallCache) {
  RuntimeOptions options = OptionsFor("lamda");
  EXPECT_EQ(StartRuntime(options).value()->engine().window(), 512);
  options.cache_tokens = 256;
  EXPECT_EQ(StartRuntime(options).value()->engine().window(), 128);
  options.cache_tokens = -1;
  EXPECT_TRUE(FailsWith(StartRuntime(options), StatusCode::kInvalidArgument, "-1"));
}

// The CPU back end, claiming to have a device's fixed memory.
RuntimeOptions WithDeviceMemory(int64_t bytes) {
  RuntimeOptions options = OptionsFor("lamda");
  options.cache_tokens = 0;
  options.new_backend = [bytes](const BackendOptions& backend_options) {
    auto backend = NewCpuBackend(backend_options);
    if (backend.ok()) const_cast<DeviceInfo&>((*backend)->info()).free_bytes = bytes;
    return backend;
  };
  return options;
}

TEST(Runtime, FillsADevicesMemoryWithCache) {
  constexpr int64_t kBytes = int64_t{1} << 30;
  ASSERT_OK_AND_ASSIGN(const auto runtime, StartRuntime(WithDeviceMemory(kBytes)));
  const auto& [model, adapter, device, ranks, cache_tokens] = runtime->info();
  ASSERT_OK_AND_ASSIGN(
      const MemoryPlan plan,
      PlanMemory(model, {device.weights, device.cache_element_bytes, device.limits, 1, kBytes}));
  EXPECT_LE(cache_tokens, plan.pages * kPageSize);
  EXPECT_GE(cache_tokens, plan.pages * kPageSize * 0.9);
  EXPECT_TRUE(FailsWith(StartRuntime(WithDeviceMemory(kBytes / 100)),
                        StatusCode::kResourceExhausted, "but 0.01 GiB is free"));
}

TEST(Runtime, RanksAgreeOnTheCacheAndWithOneRank) {
  constexpr int64_t kLeastBytes = int64_t{256} << 20;
  std::vector<int64_t> cache_tokens;
  for (const int64_t leader_bytes : {kLeastBytes, 2 * kLeastBytes}) {
    Response response;
    ASSERT_OK(RunOnThreadRanks(2, [&](Communicator& ranks) -> absl::Status {
      RuntimeOptions options = WithDeviceMemory(ranks.rank() == 0 ? leader_bytes : kLeastBytes);
      options.ranks = &ranks;
      if (ranks.rank() > 0) return FollowRuntime(options);
      ASSIGN_OR_RETURN(const auto runtime, StartRuntime(options));
      cache_tokens.push_back(runtime->info().cache_tokens);
      ASSIGN_OR_RETURN(response, runtime->engine().Generate(VariedTurn(), {}));
      return absl::OkStatus();
    }));
    ExpectSameBranches(response, RunAlone(OptionsFor("lamda"), VariedTurn()), kRounding);
  }
  EXPECT_EQ(cache_tokens[0], cache_tokens[1]);
}

}  // namespace
}  // namespace repartee
