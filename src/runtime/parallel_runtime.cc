#include "src/runtime/parallel_runtime.h"

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <span>
#include <thread>
#include <type_traits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "src/base/quotas.h"
#include "src/base/status.h"
#include "src/checkpoint/checkpoint.h"
#include "src/model/shard.h"
#include "src/ranks/mpi_group.h"
#include "src/ranks/watchdog.h"

namespace repartee {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr Seconds kShortestWatchdog{0.1};
constexpr Seconds kLongestWatchdog{1e6};
constexpr Seconds kLeaderGrace{2};
// Longer, because `mpirun` kills rank 0 as soon as a follower exits.
constexpr Seconds kFollowerGrace{3};

template <typename Value>
absl::Status Share(Value& value, Communicator& ranks) {
  static_assert(std::is_trivially_copyable_v<Value>);
  return ranks.Broadcast(std::as_writable_bytes(std::span(&value, 1)));
}

absl::Status Share(std::string& text, Communicator& ranks) {
  size_t size = text.size();
  RETURN_IF_ERROR(Share(size, ranks));
  text.resize(size);
  return ranks.Broadcast(std::as_writable_bytes(std::span(text)));
}

// Gives every rank the options of rank 0, and its own part of its host's threads.
absl::StatusOr<RuntimeOptions> ShareOptions(RuntimeOptions options, RankGroup& group) {
  absl::Status status;
  [&](auto&... fields) { (status.Update(Share(fields, group)), ...); }(
      options.model, options.adapter, options.device, options.weights, options.threads,
      options.cache_tokens, options.token_count, options.limits);
  RETURN_IF_ERROR(status);

  const int on_host = options.threads > 0 ? options.threads : AvailableThreads();
  options.threads = std::max(1, on_host / group.local_size());
  options.ranks = &group;
  return options;
}

[[noreturn]] void Exit(const absl::Status& cause) {
  std::cerr << "repartee: " << cause.message() << std::endl;
  std::_Exit(EXIT_FAILURE);
}

class ParallelRuntime final : public Runtime {
 public:
  ParallelRuntime(std::unique_ptr<RankGroup> group, Seconds timeout)
      : group_(std::move(group)),
        watchdog_(*group_, {.timeout = timeout, .grace = kLeaderGrace, .give_up = Exit}) {}

  ~ParallelRuntime() override {
    if (runtime_ == nullptr) return;
    if (const absl::Status health = engine().health(); !health.ok()) {
      watchdog_.Fail(health).IgnoreError();
    }
    watchdog_.Watch({.progress = [] { return 0; }});  // Stopping can hang too.
    runtime_.reset();
    group_->Leave().IgnoreError();
  }

  absl::Status Start(const RuntimeOptions& options) {
    const absl::Status status = Load(options);
    if (!status.ok()) return watchdog_.Fail(status);
    watchdog_.Watch(WorkOf(engine()));
    return absl::OkStatus();
  }

  Engine& engine() override { return runtime_->engine(); }
  const RuntimeInfo& info() const override { return runtime_->info(); }

 private:
  absl::Status Load(const RuntimeOptions& options) {
    ASSIGN_OR_RETURN(const RuntimeOptions shared, ShareOptions(options, *group_));
    ASSIGN_OR_RETURN(runtime_, StartRuntime(shared));
    return absl::OkStatus();
  }

  std::unique_ptr<RankGroup> group_;
  std::unique_ptr<Runtime> runtime_;
  Watchdog watchdog_;
};

absl::Status Follow(RankGroup& group) {
  ASSIGN_OR_RETURN(const RuntimeOptions options, ShareOptions({}, group));
  RETURN_IF_ERROR(FollowRuntime(options));
  return group.Leave();
}

}  // namespace

std::optional<int> RunIfFollower() {
  if (!FindMpiLaunch().follower) return std::nullopt;
  const absl::StatusOr<std::unique_ptr<RankGroup>> joined = JoinMpiGroup(/*spawn=*/0);
  if (!joined.ok()) Exit(joined.status());
  RankGroup& group = **joined;
  Seconds timeout{};
  if (const absl::Status status = Share(timeout, group); !status.ok()) Exit(status);

  // Where rank 0 can report the failure, this process is gone before its grace is over.
  Watchdog watchdog(group, {.timeout = timeout, .grace = kFollowerGrace, .give_up = Exit});
  const absl::Status status = Follow(group);
  if (status.ok()) return EXIT_SUCCESS;
  watchdog.Fail(status).IgnoreError();
  std::this_thread::sleep_for(2 * kFollowerGrace);  // The watchdog exits.
  return EXIT_FAILURE;
}

absl::StatusOr<std::unique_ptr<Runtime>> StartParallelRuntime(const RuntimeOptions& options,
                                                              const ParallelOptions& parallel) {
  const int launched = FindMpiLaunch().ranks;
  const int ranks = parallel.ranks == 1 ? launched : parallel.ranks;
  if (launched > 1 && ranks != launched) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--tensor-parallel is ", ranks, ", but mpirun started ", launched, " processes"));
  }
  if (ranks == 1) return StartRuntime(options);
  if (!(parallel.watchdog >= kShortestWatchdog && parallel.watchdog <= kLongestWatchdog)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the watchdog's time must be from ", kShortestWatchdog.count(), " to ",
                     kLongestWatchdog.count(), " seconds, not ", parallel.watchdog.count()));
  }
  // Before any process is started, so that a model is downloaded once and a bad count costs none.
  ASSIGN_OR_RETURN(const Checkpoint checkpoint, FindCheckpoint(options.model));
  RETURN_IF_ERROR(ShardOf(checkpoint.config, 0, ranks).status());

  ASSIGN_OR_RETURN(std::unique_ptr<RankGroup> group, JoinMpiGroup(ranks - launched));
  Seconds timeout = parallel.watchdog;
  RETURN_IF_ERROR(Share(timeout, *group));
  auto runtime = std::make_unique<ParallelRuntime>(std::move(group), timeout);
  RETURN_IF_ERROR(runtime->Start(options));
  return runtime;
}

}  // namespace repartee
