// What the vector kernels share. Only the files of kernels/cpu/isa include this folder, each after
// choosing a Highway target and perhaps REPARTEE_CPU_FEATURES. Compiler flags would also reach the
// standard library's inline functions, which the whole program shares, so features are turned on
// only between REPARTEE_BEGIN_VECTOR_CODE and REPARTEE_END_VECTOR_CODE, in a private namespace.
#pragma once

// The kernels keep vectors in arrays, which scalable vectors do not allow.
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#define HWY_COMPILE_ONLY_STATIC
#include <hwy/highway.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "kernels/cpu/kernels.h"

// clang-format off
#ifdef REPARTEE_CPU_FEATURES
#define REPARTEE_BEGIN_VECTOR_CODE \
  HWY_PUSH_ATTRIBUTES(REPARTEE_CPU_FEATURES) namespace repartee::cpu { namespace {
#define REPARTEE_END_VECTOR_CODE } } HWY_POP_ATTRIBUTES
#else
#define REPARTEE_BEGIN_VECTOR_CODE HWY_BEFORE_NAMESPACE(); namespace repartee::cpu { namespace {
#define REPARTEE_END_VECTOR_CODE } } HWY_AFTER_NAMESPACE();
#endif
// clang-format on

// Arrays of vectors stay in registers only if the loops over them are unrolled.
#define REPARTEE_UNROLL _Pragma("GCC unroll 16")

REPARTEE_BEGIN_VECTOR_CODE

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::CappedTag<float, kPanelWidth>;
using IntTag = hn::RebindToSigned<FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Ints = hn::Vec<IntTag>;
constexpr FloatTag kFloats;
constexpr IntTag kInts;
constexpr hn::Rebind<int16_t, FloatTag> kShorts;
constexpr int kLanes = hn::MaxLanes(kFloats);
constexpr int kPanelVectors = kPanelWidth / kLanes;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

HWY_INLINE Floats Splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Floats Load(const float* values) { return hn::LoadU(kFloats, values); }
HWY_INLINE void Store(Floats vector, float* values) { hn::StoreU(vector, kFloats, values); }

HWY_INLINE Ints LoadWords(const void* words) {
  return hn::LoadU(kInts, static_cast<const int32_t*>(words));
}

HWY_INLINE Ints SplatWord(const void* word) {
  int32_t bits;
  std::memcpy(&bits, word, sizeof(bits));
  return hn::Set(kInts, bits);
}

template <typename Vector>
HWY_INLINE auto SumOf(Vector vector) {
  return hn::GetLane(hn::SumOfLanes(hn::DFromV<Vector>(), vector));
}

template <typename Vector>
HWY_INLINE auto MaxOf(Vector vector) {
  return hn::GetLane(hn::MaxOfLanes(hn::DFromV<Vector>(), vector));
}

// e^x for x up to 88, to about six digits, in fewer operations than Highway's. It
// keeps NaN, and gives 0 below -60 so that products with it are not subnormal.
HWY_INLINE Floats Exp(Floats x) {
  // Adding this rounds to a whole number n, and leaves the exponent field of 2^n in the low bits.
  const Floats rounder = Splat(0x1.8p23F + 127);
  const Floats rounded = hn::MulAdd(x, Splat(1.44269504F), rounder);
  const Floats rest = hn::NegMulAdd(hn::Sub(rounded, rounder), Splat(0.693147181F), x);
  // Taylor's series to the sixth power, grouped so that few operations wait for one another.
  const Floats square = hn::Mul(rest, rest);
  const Floats low =
      hn::MulAdd(square, hn::MulAdd(rest, Splat(1.0F / 6), Splat(0.5F)), hn::Add(rest, Splat(1)));
  const Floats high =
      hn::MulAdd(square, Splat(1.0F / 720), hn::MulAdd(rest, Splat(1.0F / 120), Splat(1.0F / 24)));
  const Floats series = hn::MulAdd(hn::Mul(square, square), high, low);
  const Floats power = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kInts, rounded)));
  return hn::IfThenZeroElse(hn::Lt(x, Splat(-60)), hn::Mul(series, power));
}

// Covers rows `first` to `end` with calls of job.Tile<rows>(first row), widest first.
template <int kRows, typename Job>
HWY_INLINE void ForEachTile(Job& job, int first, int end) {
  for (; first + kRows <= end; first += kRows) job.template Tile<kRows>(first);
  if constexpr (kRows > 1) ForEachTile<kRows - 1>(job, first, end);
}

// Asks for memory ahead of its use in even instalments, which keeps the bus busy during arithmetic.
class Prefetcher {
 public:
  Prefetcher(const void* start, int64_t bytes, int64_t instalments)
      : next_(reinterpret_cast<uintptr_t>(start)), step_(CeilDiv(bytes, instalments)) {}

  HWY_INLINE void Advance() {
    for (int64_t offset = 0; offset < step_; offset += kCacheLine) {
      // The address may lie past the end of a buffer, where a pointer may not.
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      __builtin_prefetch(reinterpret_cast<const void*>(next_ + offset), 0, 2);
    }
    next_ += step_;
  }

 private:
  uintptr_t next_;
  int64_t step_;
};

REPARTEE_END_VECTOR_CODE
