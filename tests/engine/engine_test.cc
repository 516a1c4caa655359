#include "src/engine/engine.h"

#include <atomic>
#include <future>
#include <latch>

#include "tests/engine/fake_executor.h"
#include "tests/engine/turns.h"
#include "tools/bench/bench.h"

namespace repartee {
namespace {

using absl::StatusCode;

// An engine whose first step is stuck for as long as the test lasts.
class StuckEngineTest : public testing::Test {
 protected:
  StuckEngineTest() {
    executor_.before_collect = [this] {
      if (!std::exchange(was_stuck_, true)) stuck_.count_down();
      released_.wait();
      return absl::OkStatus();
    };
  }
  ~StuckEngineTest() override { released_.count_down(); }

  std::future<absl::StatusOr<Response>> Start(const std::stop_token& stop = {}) {
    return std::async(std::launch::async,
                      [this, stop] { return engine_.Generate(SomeTurn(20, 4, 4), stop); });
  }

  bool was_stuck_ = false;
  std::latch stuck_{1};
  std::latch released_{1};
  FakeExecutor executor_;
  Engine engine_{executor_, {.max_running = 1, .max_queued = 0}};
};

TEST_F(StuckEngineTest, RefusesAndCancelsWithoutWaitingForTheStep) {
  std::stop_source stop;
  auto call = Start(stop.get_token());
  stuck_.wait();
  EXPECT_TRUE(FailsWith(Start().get(), StatusCode::kResourceExhausted));
  EXPECT_GT(engine_.statistics().pages_in_use, 0);
  stop.request_stop();
  EXPECT_TRUE(FailsWith(call.get(), StatusCode::kCancelled));
  EXPECT_EQ(engine_.statistics().pages_in_use, 0);
  EXPECT_OK(engine_.health());
}

TEST_F(StuckEngineTest, FailEndsCallsWithoutWaitingForTheStep) {
  auto call = Start();
  stuck_.wait();
  engine_.Fail(absl::InternalError("rank 1 is gone"));
  EXPECT_TRUE(FailsWith(call.get(), StatusCode::kUnavailable, "rank 1 is gone"));
}

TEST(Engine, AnExecutorErrorEndsEveryCall) {
  FakeExecutor executor(2);
  executor.before_collect = [] { return absl::InternalError("the device is lost"); };
  Engine engine(executor);
  auto watcher = std::async(std::launch::async, [&] { return engine.WaitForFailure({}); });
  for (int call = 0; call < 2; ++call) {
    EXPECT_TRUE(FailsWith(engine.Generate(SomeTurn(20, 4, 4), {}), StatusCode::kUnavailable,
                          "the device is lost"));
  }
  EXPECT_TRUE(FailsWith(watcher.get(), StatusCode::kUnavailable, "the device is lost"));
  EXPECT_EQ(engine.statistics().pages_in_use, 0);
}

TEST(Engine, CancellationRacesCompletion) {
  for (const int depth : {1, 2}) {
    FakeExecutor executor(depth, 24, {.rows = 32});
    Engine engine(executor);
    std::atomic<int> answered = 0;
    const auto client = [&](int seed) {
      std::mt19937_64 random(seed);
      for (int call = 0; call < 60; ++call) {
        Request request = SomeTurn(40, 3, 6, random() % 5);
        request.sampling.stop_tokens = {0, 1, 2, 3};
        std::stop_source stop;
        std::jthread canceller;
        if (call % 3 != 0) {
          canceller = std::jthread([&stop, delay = std::chrono::microseconds(random() % 2000)] {
            std::this_thread::sleep_for(delay);
            stop.request_stop();
          });
        }
        const absl::StatusOr<Response> response = engine.Generate(request, stop.get_token());
        if (response.ok()) {
          ExpectSameBranches(*response, executor.Expected(request));
          ++answered;
        } else {
          EXPECT_TRUE(FailsWith(response, StatusCode::kCancelled));
        }
      }
    };
    std::vector<std::jthread> clients(6);
    for (int i = 0; i < std::ssize(clients); ++i) clients[i] = std::jthread(client, i);
    clients.clear();
    EXPECT_GE(answered, 6 * 20);
    EXPECT_EQ(engine.statistics().pages_in_use, 0);
    EXPECT_EQ(engine.statistics().running, 0);
  }
}

TEST(Bench, DoesTheWorkOfTheStandardTurn) {
  FakeExecutor executor;
  Engine engine(executor);
  for (int run = 1; run <= 2; ++run) {
    ASSERT_OK_AND_ASSIGN(const BenchResult result,
                         RunBench(engine, {.concurrency = 2, .repeats = 2, .token_count = 40}));
    EXPECT_EQ(engine.statistics().rows, run * 3 * 2 * (256 + 16 * 32 + 64));
    EXPECT_GT(result.sampling_seconds, 0);
    EXPECT_LE(result.turn_seconds, result.slowest_turn_seconds);
  }
}

TEST(Bench, AWarmTurnPrefillsOnlyWhatIsNew) {
  FakeExecutor executor;
  Engine engine(executor);
  BenchOptions options{
      .context = 1056, .cached = 1024, .warm_up = 0, .repeats = 1, .token_count = 40};
  ASSERT_OK(RunBench(engine, options));
  EXPECT_EQ(executor.batches.at(4).rows.size(), 32);

  options.concurrency = 5;
  EXPECT_TRUE(FailsWith(RunBench(engine, options), StatusCode::kFailedPrecondition, "too small"));
  options.repeats = 0;
  EXPECT_TRUE(FailsWith(RunBench(engine, options), StatusCode::kInvalidArgument, "repeats"));
}

}  // namespace
}  // namespace repartee
