// A warp runs as far as it can before the next one starts, and so does a lane within a warp. That
// is the most that threads can drift apart, so a missing barrier shows at once.
#include "tests/cuda/emulation/threads.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>
#include <new>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "tests/cuda/emulation/fibre.h"
#include "tests/cuda/emulation/machine.h"

namespace repartee::emulation {
namespace {

constexpr std::align_val_t kSharedAlignment{128};

struct PendingCopy {
  void* to;
  Chunk bytes;
  int group;
};

struct Thread {
  Dim3 index;
  bool exited = false;
  Fibre* fibre = nullptr;  // Null until it starts.
  std::vector<PendingCopy> copies;
  int committed_groups = 0;
};

struct Warp {
  int arrived = 0;
  void (*instruction)(const WarpOperands&) = nullptr;
  WarpOperands operands{};
};

Dim3 IndexIn(const Dim3& size, uint64_t number) {
  return Dim3(number % size.x, number / size.x % size.y, number / size.x / size.y);
}

[[noreturn]] void FaultHere(const std::string& what) {
  Fault(what + ", in block (" + std::to_string(running.block.x) + ", " +
        std::to_string(running.block.y) + ", " + std::to_string(running.block.z) + ")");
}

class Scheduler {
 public:
  void Run(const KernelLaunch& launch) {
    const std::lock_guard lock(mutex_);
    launch_ = &launch;
    random_.seed(TheMachine().seed * 1'000'003 + ++launches_);
    threads_.resize(launch.threads.volume());
    for (size_t i = 0; i < threads_.size(); ++i) threads_[i].index = IndexIn(launch.threads, i);
    warp_order_ = Numbers((threads_.size() + kLanes - 1) / kLanes);
    warps_.assign(warp_order_.size(), {});

    // An allocation of its own, so that AddressSanitizer guards both ends.
    void* shared = operator new(launch.shared_bytes, kSharedAlignment);
    running = {.threads = launch.threads,
               .blocks = launch.blocks,
               .shared = {static_cast<unsigned char*>(shared), launch.shared_bytes}};
    std::vector<int> blocks = Numbers(launch.blocks.volume());
    std::ranges::shuffle(blocks, random_);
    for (const int block : blocks) RunBlock(IndexIn(launch.blocks, block));
    operator delete(shared, kSharedAlignment);
  }

  void JoinBlock(int line) {
    if (at_barrier_++ > 0 && line != barrier_line_) {
      FaultHere("threads wait at different barriers, on lines " + std::to_string(line) + " and " +
                std::to_string(barrier_line_));
    }
    barrier_line_ = line;
    ReleaseBarrierIfFull();
    Suspend();
  }

  void JoinWarp(void (*instruction)(const WarpOperands&), void* operands) {
    Warp& warp = warps_[current_ / kLanes];
    if (warp.arrived++ > 0 && warp.instruction != instruction) {
      FaultHere("the lanes of a warp wait at different instructions");
    }
    warp.instruction = instruction;
    warp.operands[current_ % kLanes] = operands;
    if (warp.arrived == kLanes) {
      instruction(warp.operands);
      warp.arrived = 0;
      ReadyWarp(current_ / kLanes);
    }
    Suspend();
  }

  Thread& current() { return threads_[current_]; }

 private:
  static std::vector<int> Numbers(size_t count) {
    std::vector<int> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
  }

  void RunBlock(const Dim3& index) {
    running.block = index;
    running.block_has_waited = false;
    std::ranges::fill(running.shared, 0xFF);
    for (Thread& thread : threads_) thread.exited = false;
    live_ = threads_.size();
    ReadyBlock();
    host_.SwitchTo(Advance());
    if (live_ > 0) FaultHere("threads wait for others that have exited or that wait elsewhere");
    if (launch_->overlaps_earlier_kernel && !running.block_has_waited) {
      FaultHere("a kernel that may start early never waited for the one before it");
    }
  }

  void ReadyWarp(int warp) {
    const int flip = random_() % kLanes;
    for (int lane = 0; lane < kLanes; ++lane) {
      const size_t number = warp * kLanes + (lane ^ flip);
      if (number < threads_.size() && !threads_[number].exited) ready_.push_back(number);
    }
  }

  void ReadyBlock() {
    std::ranges::shuffle(warp_order_, random_);
    for (const int warp : warp_order_) ReadyWarp(warp);
  }

  void ReleaseBarrierIfFull() {
    if (at_barrier_ < live_ || live_ == 0) return;
    at_barrier_ = 0;
    ReadyBlock();
  }

  // Makes the next ready thread current, and returns the fibre to continue on.
  Fibre& Advance() {
    if (ready_.empty()) return host_;
    current_ = ready_.back();
    ready_.pop_back();
    running.thread = current().index;
    if (current().fibre == nullptr) {
      if (idle_.empty()) idle_.push_back(new Fibre(Serve));
      current().fibre = idle_.back();
      idle_.pop_back();
    }
    return *current().fibre;
  }

  void ContinueFrom(Fibre& own) {
    if (Fibre& next = Advance(); &next != &own) own.SwitchTo(next);
  }

  void Suspend() { ContinueFrom(*current().fibre); }

  // A thread that never waits hands its fibre straight to the next, with no switch.
  void RunThread() {
    launch_->body();
    Thread& thread = current();
    Fibre& own = *thread.fibre;
    thread.exited = true;
    thread.fibre = nullptr;
    thread.copies.clear();
    thread.committed_groups = 0;
    --live_;
    ReleaseBarrierIfFull();
    idle_.push_back(&own);
    ContinueFrom(own);
  }

  static void Serve();

  std::mutex mutex_;
  uint32_t launches_ = 0;
  std::mt19937 random_;
  Fibre host_;
  std::vector<Fibre*> idle_;  // Kept for the life of the program.

  const KernelLaunch* launch_ = nullptr;
  std::vector<Thread> threads_;
  std::vector<Warp> warps_;
  std::vector<int> warp_order_;
  std::vector<int> ready_;  // The last runs first.
  int current_ = 0;
  int live_ = 0;
  int at_barrier_ = 0;
  int barrier_line_ = 0;
};

// Never destroyed, like its fibres.
Scheduler& scheduler = *new Scheduler;

void Scheduler::Serve() {
  for (;;) scheduler.RunThread();
}

}  // namespace

void RunKernel(const KernelLaunch& launch) { scheduler.Run(launch); }

void JoinBlock(int line) { scheduler.JoinBlock(line); }

void JoinWarp(void (*instruction)(const WarpOperands&), void* operands) {
  scheduler.JoinWarp(instruction, operands);
}

void StartCopy(void* shared, const Chunk& bytes) {
  Thread& thread = scheduler.current();
  thread.copies.push_back({shared, bytes, thread.committed_groups});
}

void CommitCopyGroup() { ++scheduler.current().committed_groups; }

void LandCopies(int groups_left_pending) {
  Thread& thread = scheduler.current();
  std::erase_if(thread.copies, [&](const PendingCopy& copy) {
    if (copy.group >= thread.committed_groups - groups_left_pending) return false;
    std::memcpy(copy.to, copy.bytes.data(), copy.bytes.size());
    return true;
  });
}

}  // namespace repartee::emulation
