#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace repartee {

// Runs loops that may last only microseconds. Workers spin briefly between loops and sleep when
// idle. A loop never waits for a worker that has not joined it, so busy cores cost little.
class ThreadPool {
 public:
  using Body = absl::FunctionRef<void(int64_t index, int worker)>;

  // `threads` counts the caller of ParallelFor, which is worker 0. Less than 1 means 1.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return static_cast<int>(shares_.size()); }

  // Calls `body` once for each index below `count`, and returns when all calls have. No two calls
  // run at once with the same `worker`, which is below size(). A worker mostly gets consecutive
  // indices, so it pays to prefetch for the next one. Calls come from one thread at a time, and
  // never from `body`.
  void ParallelFor(int64_t count, Body body);

 private:
  static constexpr int kCacheLine = 64;

  // The indices that one worker starts on. Others take from it when theirs have run out.
  struct alignas(kCacheLine) Share {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };

  void Serve(int worker);
  void RunShares(int worker);

  // The loop's number, whether it may still be joined, and how many workers are inside it.
  alignas(kCacheLine) std::atomic<uint64_t> state_ = 0;
  const Body* body_ = nullptr;

  alignas(kCacheLine) std::vector<Share> shares_;
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::thread> threads_;
};

}  // namespace repartee
