#include "src/base/thread_pool.h"

#include <algorithm>
#include <chrono>

namespace repartee {
namespace {

// The fields of ThreadPool::state_, from its low bits up.
constexpr uint64_t kOpen = uint64_t{1} << 20;
constexpr uint64_t kWorkersInside = kOpen - 1;
constexpr uint64_t kOneLoop = kOpen << 1;

// Waiting keeps the core at first, then offers it to others: the awaited thread may need it.
constexpr std::chrono::microseconds kKeepCoreFor(30);
constexpr std::chrono::microseconds kStayAwakeFor(1000);

void Pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Returns false if `ready` did not come true within kStayAwakeFor.
template <typename Condition>
bool SpinUntil(const Condition& ready) {
  if (ready()) return true;
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    for (int i = 0; i < 32; ++i) {
      if (ready()) return true;
      Pause();
    }
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > kStayAwakeFor) return false;
    if (waited > kKeepCoreFor) std::this_thread::yield();
  }
}

}  // namespace

ThreadPool::ThreadPool(int threads) : shares_(std::max(threads, 1)) {
  for (int worker = 1; worker < size(); ++worker) {
    threads_.emplace_back([this, worker] { Serve(worker); });
  }
}

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::ParallelFor(int64_t count, Body body) {
  if (count <= 1 || size() == 1) {
    for (int64_t index = 0; index < count; ++index) body(index, 0);
    return;
  }
  body_ = &body;
  for (int worker = 0; worker < size(); ++worker) {
    shares_[worker].next.store(count * worker / size(), std::memory_order_relaxed);
    shares_[worker].end = count * (worker + 1) / size();
  }
  state_ += kOneLoop + kOpen;
  if (sleepers_ > 0) {
    const std::lock_guard lock(mutex_);
    wake_.notify_all();
  }

  RunShares(0);
  state_ -= kOpen;
  while (!SpinUntil([&] { return (state_ & kWorkersInside) == 0; })) {
    std::this_thread::sleep_for(kKeepCoreFor);
  }
}

void ThreadPool::Serve(int worker) {
  uint64_t last_loop = 0;
  const auto called = [&] { return state_ / kOneLoop != last_loop || stopping_; };
  while (!stopping_) {
    if (!SpinUntil(called)) {
      std::unique_lock lock(mutex_);
      ++sleepers_;
      wake_.wait(lock, called);
      --sleepers_;
    }
    const uint64_t state = state_++;
    last_loop = state / kOneLoop;
    if ((state & kOpen) != 0) RunShares(worker);
    --state_;
  }
}

void ThreadPool::RunShares(int worker) {
  for (int offset = 0; offset < size(); ++offset) {
    Share& share = shares_[(worker + offset) % size()];
    while (share.next.load(std::memory_order_relaxed) < share.end) {
      const int64_t index = share.next.fetch_add(1, std::memory_order_relaxed);
      if (index < share.end) (*body_)(index, worker);
    }
  }
}

}  // namespace repartee
