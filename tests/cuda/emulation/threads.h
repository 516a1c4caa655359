// Runs a kernel's threads as fibres, one block at a time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

namespace repartee::emulation {

inline constexpr int kLanes = 32;

struct Dim3 {
  constexpr Dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr uint64_t volume() const { return uint64_t{x} * y * z; }

  unsigned x, y, z;
};

struct KernelLaunch {
  Dim3 blocks;
  Dim3 threads;
  size_t shared_bytes = 0;
  bool overlaps_earlier_kernel = false;
  std::function<void()> body;
};

// Returns when every thread has. Thread-safe: kernels take turns.
void RunKernel(const KernelLaunch& launch);

// The rest is for the running CUDA thread.

struct ThreadState {
  Dim3 thread, block, threads, blocks;
  std::span<unsigned char> shared;
  bool block_has_waited = false;  // For the kernel ahead of this one.
};
inline ThreadState running;

// Waits for the block's other live threads, which must stop at the same `line`.
void JoinBlock(int line);

// Waits for all 32 lanes, then has one of them call `instruction` on every lane's `operands`.
using WarpOperands = std::array<void*, kLanes>;
void JoinWarp(void (*instruction)(const WarpOperands&), void* operands);

// A copy to shared memory that lands at the last moment: in the wait that covers its group.
using Chunk = std::array<unsigned char, 16>;
void StartCopy(void* shared, const Chunk& bytes);
void CommitCopyGroup();
void LandCopies(int groups_left_pending);

}  // namespace repartee::emulation
