// The emulated twin of kernels/cuda/ptx.cuh, which says what each function means. Memory is read
// and written here, not in the emulation's library, so that the kernels' sanitizers see it.
#pragma once

#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>
#include <cstring>

#include "tests/cuda/emulation/bf16.h"
#include "tests/cuda/emulation/machine.h"
#include "tests/cuda/emulation/threads.h"
#include "tests/cuda/emulation/warp_instructions.h"

namespace repartee::emulation {

inline void CheckChunk(const void* pointer, bool in_shared) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  const uintptr_t offset = address - reinterpret_cast<uintptr_t>(running.shared.data());
  if (address % sizeof(Chunk) != 0) Fault("an address is not a multiple of 16");
  if ((offset < running.shared.size()) != in_shared) Fault("an address is in the wrong space");
}

inline Chunk ReadChunk(const void* from, bool in_shared) {
  CheckChunk(from, in_shared);
  return *static_cast<const Chunk*>(from);
}

inline float FlushToZero(float x) {
  return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x;
}

}  // namespace repartee::emulation

namespace repartee::cuda {
inline namespace twin {

inline unsigned char* SharedMemory() { return emulation::running.shared.data(); }

inline void WaitForEarlierKernels() { emulation::running.block_has_waited = true; }

inline void CopyAsync(void* shared, const void* global, bool valid) {
  emulation::CheckChunk(shared, /*in_shared=*/true);
  // A real copy may land at any time before its wait, so until then the place holds NaN.
  std::memset(shared, 0xFF, sizeof(emulation::Chunk));
  emulation::StartCopy(shared, valid ? emulation::ReadChunk(global, false) : emulation::Chunk{});
}

inline void CommitCopies() { emulation::CommitCopyGroup(); }

template <int kPending>
void WaitForCopies() {
  emulation::LandCopies(kPending);
}

inline void LoadMatrices(uint32_t (&out)[4], const void* shared_row) {
  emulation::DistributeMatrices(emulation::ReadChunk(shared_row, true), /*transposed=*/false, out);
}

inline void LoadMatricesTransposed(uint32_t (&out)[4], const void* shared_row) {
  emulation::DistributeMatrices(emulation::ReadChunk(shared_row, true), /*transposed=*/true, out);
}

inline void MultiplyAdd(float (&sum)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  emulation::MultiplyFragments(sum, a, b0, b1);
}

inline uint32_t PackBf16(float low, float high) {
  return emulation::RoundToBf16(low) | uint32_t{emulation::RoundToBf16(high)} << 16;
}

inline uint32_t SubtractBf16Pairs(uint32_t a, uint32_t b) {
  using emulation::FromBf16;
  return PackBf16(FromBf16(a) - FromBf16(b), FromBf16(a >> 16) - FromBf16(b >> 16));
}

inline float FastExp2(float x) { return emulation::FlushToZero(std::exp2(x)); }

inline float FastReciprocal(float x) {
  return emulation::FlushToZero(1 / emulation::FlushToZero(x));
}

inline void FastSinCos(float angle, float& sine, float& cosine) {
  // The hardware loses accuracy as the angle grows, which this would hide.
  if (std::abs(angle) > 3.2F) emulation::Fault("an angle is not between -pi and pi");
  sine = std::sin(angle);
  cosine = std::cos(angle);
}

}  // namespace twin
}  // namespace repartee::cuda
