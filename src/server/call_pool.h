#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

#include "absl/status/status.h"

namespace repartee {

// Runs blocking calls on a fixed number of threads, behind a bounded queue. Thread-safe.
class CallPool {
 public:
  struct Call {
    // Runs on a pool thread, at most once, and should return soon after a stop request.
    std::function<absl::Status(std::stop_token)> work;
    // Runs exactly once, on any thread, when the call has given up its place in the pool.
    std::function<void(const absl::Status&)> finish;
    std::stop_source stop;
  };

  CallPool(int max_running, int max_queued);
  // Aborts what is left, and waits for it.
  ~CallPool();

  // Never blocks. The call finishes at once with RESOURCE_EXHAUSTED when the queue is full, and
  // with UNAVAILABLE after Close.
  void Submit(std::shared_ptr<Call> call);
  // A queued call finishes at once as CANCELLED; a running one is asked to stop.
  void Cancel(const std::shared_ptr<Call>& call);

  // Refuses new calls. Those already accepted go on.
  void Close();
  // Closes the pool, and ends the accepted calls as UNAVAILABLE.
  void Abort();
  // Returns whether every accepted call ended within `limit`.
  bool WaitUntilIdle(std::chrono::duration<double> limit);

  // Calls that are running or queued.
  int size() const;

 private:
  using Calls = std::list<std::shared_ptr<Call>>;

  void Work(const std::stop_token& quit);

  const size_t capacity_;
  mutable std::mutex mutex_;  // Never held while a call's functions or stop callbacks run.
  Calls queued_;
  Calls running_;
  bool closed_ = false;
  bool aborted_ = false;
  std::condition_variable_any arrived_;
  std::condition_variable left_;
  std::vector<std::jthread> threads_;
};

}  // namespace repartee
