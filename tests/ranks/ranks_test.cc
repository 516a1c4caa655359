// Shared steps and the watchdog, without MPI.
#include <atomic>
#include <deque>
#include <future>
#include <latch>

#include "src/engine/engine.h"
#include "src/ranks/shared_steps.h"
#include "src/ranks/watchdog.h"
#include "tests/engine/fake_executor.h"
#include "tests/engine/turns.h"
#include "tests/model/thread_ranks.h"

namespace repartee {
namespace {

using absl::StatusCode;
using namespace std::chrono_literals;

std::vector<std::byte> BytesOf(const std::vector<Batch>& batches) {
  std::vector<std::byte> all;
  const auto add = [&](const auto& list) {
    std::ranges::copy(std::as_bytes(std::span(list)), std::back_inserter(all));
  };
  for (const Batch& batch : batches) {
    add(batch.rows), add(batch.spans), add(batch.pages);
    add(batch.readouts), add(batch.draws), add(batch.lookups);
  }
  return all;
}

// Runs `request` on rank 0, with one executor for each rank.
absl::Status RunShared(std::vector<FakeExecutor>& executors, const Request& request) {
  return RunOnThreadRanks(std::ssize(executors), [&](Communicator& ranks) -> absl::Status {
    FakeExecutor& local = executors[ranks.rank()];
    if (ranks.rank() > 0) return FollowSteps(local, ranks);
    LeadingExecutor leader(local, ranks);
    Engine engine(leader);
    ASSIGN_OR_RETURN(const Response response, engine.Generate(request, {}));
    ExpectSameBranches(response, local.Expected(request));
    return absl::OkStatus();
  });
}

TEST(SharedSteps, EveryRankRunsTheSameSteps) {
  for (const int depth : {1, 2}) {
    std::vector<FakeExecutor> executors(3, FakeExecutor(depth));
    Request request = SomeTurn(300, 8, 10);
    request.sampling.stop_tokens = {0, 1, 2};
    ASSERT_OK(RunShared(executors, request));
    EXPECT_GT(executors[0].batches.size(), 10);
    for (const FakeExecutor& follower : executors) {
      EXPECT_TRUE(BytesOf(follower.batches) == BytesOf(executors[0].batches));
    }
  }
}

TEST(SharedSteps, AnErrorOnEitherRankEndsBoth) {
  for (const int failing : {0, 1}) {
    std::vector<FakeExecutor> executors(2, FakeExecutor(2));
    executors[failing].before_collect = [] { return absl::UnavailableError("the device is lost"); };
    EXPECT_TRUE(FailsWith(RunShared(executors, SomeTurn(20, 2, 10)), StatusCode::kUnavailable));
  }
}

// Rank 0 of three, whose followers answer each sign of life as the test tells them to.
class ScriptedGroup final : public RankGroup {
 public:
  int rank() const override { return 0; }
  int size() const override { return 3; }
  int local_rank() const override { return 0; }
  int local_size() const override { return 3; }
  absl::Status AllReduce(std::span<float> /*values*/) override { return absl::OkStatus(); }
  absl::Status Broadcast(std::span<std::byte> /*bytes*/) override { return absl::OkStatus(); }
  absl::Status Leave() override { return absl::OkStatus(); }

  void Send(int rank, const absl::Status& status) override {
    if (!status.ok()) told.push_back(rank);
    if (rank == 1) ++ticks;
    if (rank != silent_rank)
      inbox_.push_back({rank, rank == 2 ? last_rank_status : absl::OkStatus()});
  }
  std::optional<Note> Receive() override {
    if (inbox_.empty()) return std::nullopt;
    Note note = inbox_.front();
    inbox_.pop_front();
    return note;
  }
  int64_t collectives() const override { return reducing ? ticks.load() : 0; }
  void Interrupt() override { interrupted = true; }
  void Kill(int rank) override { killed.push_back(rank); }

  int silent_rank = -1;
  absl::Status last_rank_status;
  std::atomic<bool> reducing = false;
  std::atomic<int> ticks = 0;
  std::vector<int> told, killed;
  bool interrupted = false;

 private:
  std::deque<Note> inbox_;
};

class WatchdogTest : public testing::Test {
 protected:
  static constexpr int kTicksInTimeout = 10;

  Watchdog::Options Options() {
    return {.timeout = 20ms, .grace = 1ms, .give_up = [this](const absl::Status& cause) {
              gave_up_.set_value(cause);
            }};
  }
  void OutlastTheTimeout() {
    const int end = group_.ticks + 3 * kTicksInTimeout;
    while (group_.ticks < end && outcome_.wait_for(1ms) != std::future_status::ready) {
    }
  }

  ScriptedGroup group_;
  std::promise<absl::Status> gave_up_;
  std::future<absl::Status> outcome_ = gave_up_.get_future();
};

TEST_F(WatchdogTest, NamesASilentRankAndTellsTheOthers) {
  group_.silent_rank = 2;
  const Watchdog watchdog(group_, Options());
  EXPECT_TRUE(FailsWith(outcome_.get(), StatusCode::kUnavailable, "rank 2 has not answered"));
  EXPECT_THAT(group_.told, testing::ElementsAre(1, 2));
  EXPECT_THAT(group_.killed, testing::ElementsAre(2));
  EXPECT_TRUE(group_.interrupted);
}

TEST_F(WatchdogTest, PassesOnAnotherRanksError) {
  group_.last_rank_status = absl::NotFoundError("no such file");
  Watchdog watchdog(group_, Options());
  outcome_.wait();
  EXPECT_TRUE(FailsWith(watchdog.Fail(absl::UnavailableError("a later effect")),
                        StatusCode::kNotFound, "rank 2: no such file"));
}

TEST_F(WatchdogTest, FailsAStuckStepButNotAnIdleOrSlowOne) {
  FakeExecutor executor;
  std::latch released(1);
  executor.before_collect = [&] {
    released.wait();
    return absl::OkStatus();
  };
  Engine engine(executor);
  Watchdog watchdog(group_, Options());
  watchdog.Watch(WorkOf(engine));
  OutlastTheTimeout();
  EXPECT_OK(engine.health());

  group_.reducing = true;
  auto call =
      std::async(std::launch::async, [&] { return engine.Generate(SomeTurn(9, 1, 1), {}); });
  OutlastTheTimeout();
  EXPECT_OK(engine.health());

  group_.reducing = false;
  EXPECT_TRUE(FailsWith(call.get(), StatusCode::kUnavailable, "no progress"));
  EXPECT_TRUE(FailsWith(outcome_.get(), StatusCode::kUnavailable, "no progress"));
  released.count_down();
}

}  // namespace
}  // namespace repartee
