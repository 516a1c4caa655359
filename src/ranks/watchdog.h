#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "src/engine/engine.h"
#include "src/ranks/rank_group.h"

namespace repartee {

// Turns a dead rank, a stalled rank or an error on any rank into a failure of all. Each rank has
// one, with a thread that trades signs of life: rank 0 with every other, and they with rank 0.
// Thread-safe.
class Watchdog {
 public:
  struct Options {
    std::chrono::duration<double> timeout{30};
    // Called this long after a failure, unless the watchdog is destroyed first. A thread that is
    // stuck on a GPU cannot be interrupted, so this is where the process is ended.
    std::chrono::duration<double> grace{2};
    std::function<void(const absl::Status&)> give_up;
  };

  // Work that can hang while every process lives. Either function may be empty.
  struct Work {
    // A count that grows as it advances; nothing while it is idle. It has stalled when neither
    // this count nor that of collectives has grown for the timeout.
    std::function<std::optional<int64_t>()> progress;
    std::function<void(const absl::Status&)> on_failure;
  };

  // `group` must outlive the watchdog.
  Watchdog(RankGroup& group, Options options);

  // Replaces the work watched so far, whose functions are not called once this returns.
  void Watch(Work work);
  // Fails every rank. Only the first cause counts, and that is returned.
  absl::Status Fail(const absl::Status& cause);

 private:
  void Run(const std::stop_token& stop);
  void CheckPeers();
  void CheckWork();
  void FailLocked(const absl::Status& cause);

  RankGroup& group_;
  const Options options_;
  // Time is counted in this thread's ticks, so suspending the whole machine fails nothing.
  const std::chrono::duration<double> tick_;
  const int64_t patience_;

  std::mutex mutex_;
  std::condition_variable_any failed_;
  absl::Status status_;
  std::vector<int> peers_;
  std::vector<int64_t> silent_ticks_;  // By rank.
  Work work_;
  std::optional<int64_t> last_progress_;
  int64_t stalled_ticks_ = 0;
  std::jthread thread_;
};

// Watches the steps of `engine`, and fails it with the ranks.
Watchdog::Work WorkOf(Engine& engine);

}  // namespace repartee
