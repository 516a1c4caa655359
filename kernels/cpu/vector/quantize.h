// Rounding to int8.
//
// A block is first multiplied by a Hadamard matrix. That is a rotation, so products of blocks keep
// their value, and it spreads an outlier channel over the block instead of letting it set the
// scale.
//
// Most of the cost of an int8 product on AVX2 is in widening its 16-bit terms. The scales chosen
// here let a block be summed in 16 bits and widened once. Each half of a block, of weights and of
// activations alike, has a Euclidean length of at most 181, so by the Cauchy-Schwarz inequality the
// product of two halves is at most 181^2 < 2^15, and wrapping on the way does no harm.
#pragma once

#include "kernels/cpu/vector/simd.h"

REPARTEE_BEGIN_VECTOR_CODE

// Rounding sixteen values lengthens them by at most 2.
constexpr float kMaxHalfLength = 179;
constexpr float kMaxByte = 127;
constexpr float kMaxShort = 32767;
// Below this, squares underflow and lengths cannot be trusted.
constexpr float kMinStep = 1e-20F;

enum class Operand { kWeights, kActivations };

class RotatedBlock {
 public:
  // Takes the first kBlockSize of `count` values, and zeros for any that are missing. Rotating
  // twice multiplies by kBlockSize.
  HWY_INLINE void Rotate(const float* values, int count) {
    if (HWY_UNLIKELY(count < kBlockSize)) {
      std::fill(std::copy_n(values, count, values_), values_ + kBlockSize, 0.0F);
      values = values_;
    }
    constexpr int kVectors = kBlockSize / kWordLanes;
    Vector vectors[kVectors];
    REPARTEE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      vectors[v] = RotateLanes(hn::LoadU(kWordFloats, values + v * kWordLanes));
    }
    REPARTEE_UNROLL
    for (int distance = 1; distance < kVectors; distance *= 2) {
      REPARTEE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        if ((v & distance) != 0) continue;
        const Vector sum = hn::Add(vectors[v], vectors[v + distance]);
        vectors[v + distance] = hn::Sub(vectors[v], vectors[v + distance]);
        vectors[v] = sum;
      }
    }
    REPARTEE_UNROLL
    for (int v = 0; v < kVectors; ++v)
      hn::StoreU(vectors[v], kWordFloats, values_ + v * kWordLanes);
  }

  const float* values() const { return values_; }

  // The smallest step that keeps the rounded block within bounds, or NaN if it is not finite.
  template <Operand kOperand>
  HWY_INLINE float FinestStep() const {
    Vector largest = hn::Zero(kWordFloats);
    float squares[2];
    REPARTEE_UNROLL
    for (int half = 0; half < 2; ++half) {
      Vector sums = hn::Zero(kWordFloats);
      for (int word = 0; word < kBlockWords; word += kWordLanes) {
        const Vector a = At(word, 2 * half);
        const Vector b = At(word, 2 * half + 1);
        sums = hn::MulAdd(a, a, hn::MulAdd(b, b, sums));
        largest = hn::Max(largest, hn::Max(hn::Abs(a), hn::Abs(b)));
        // x86 saturates the sum of two neighbours' products with weights of up to 255.
        if (kOperand == Operand::kActivations) largest = hn::Max(largest, hn::Abs(hn::Add(a, b)));
      }
      squares[half] = SumOf(sums);
    }
    const float length = std::sqrt(std::max(squares[0], squares[1]));
    const float step = std::max(MaxOf(largest) * (1 / kMaxByte), length * (1 / kMaxHalfLength));
    return step + kMinStep + 0 * (squares[0] + squares[1]);
  }

  HWY_INLINE void Round(float step, QuantizedBlock& out) const {
    const Vector factor = hn::Set(kWordFloats, 1 / step);
    // Adding this rounds, and leaves the integer's two's complement in the low bits.
    const Vector rounder = hn::Set(kWordFloats, 0x1.8p23F);
    const auto low_half = hn::Set(kWordInts, 0x00FF00FF);
    auto sums = hn::Zero(kWordInts);  // Of the words' halves, as unsigned bytes.
    for (int word = 0; word < kBlockWords; word += kWordLanes) {
      auto words = hn::Zero(kWordInts);
      REPARTEE_UNROLL
      for (int byte = 0; byte < 4; ++byte) {
        const auto rounded = hn::BitCast(kWordInts, hn::MulAdd(At(word, byte), factor, rounder));
        const auto low_byte = hn::And(rounded, hn::Set(kWordInts, 0xFF));
        words = hn::Or(words, hn::ShiftLeftSame(low_byte, 8 * byte));
      }
      hn::StoreU(words, kWordInts, out.words + word);
      const auto raised = hn::Xor(words, hn::Set(kWordInts, kOffsetInEachByte));
      sums = hn::Add(
          sums, hn::Add(hn::And(raised, low_half), hn::And(hn::ShiftRight<8>(raised), low_half)));
    }
    const uint32_t both = SumOf(sums);
    const int low = static_cast<int>(both & 0xFFFF) - kWeightOffset * kBlockSize / 2;
    const int high = static_cast<int>(both >> 16) - kWeightOffset * kBlockSize / 2;
    out.scale = step;
    out.correction = -kWeightOffset * (low + high);
    out.half_corrections = static_cast<uint16_t>(-kWeightOffset * low) |
                           static_cast<uint32_t>(-kWeightOffset * high) << 16;
  }

 private:
  static constexpr hn::CappedTag<float, kBlockWords> kWordFloats{};
  static constexpr hn::CappedTag<uint32_t, kBlockWords> kWordInts{};
  static constexpr int kWordLanes = hn::MaxLanes(kWordFloats);
  using Vector = hn::Vec<hn::CappedTag<float, kBlockWords>>;

  static HWY_INLINE Vector RotateLanes(Vector x) {
#if HWY_TARGET != HWY_SCALAR
    static constexpr float kSigns[3][kBlockWords] = {
        {1, -1, 1, -1, 1, -1, 1, -1}, {1, 1, -1, -1, 1, 1, -1, -1}, {1, 1, 1, 1, -1, -1, -1, -1}};
    x = hn::MulAdd(x, hn::LoadU(kWordFloats, kSigns[0]), hn::Shuffle2301(x));
    x = hn::MulAdd(x, hn::LoadU(kWordFloats, kSigns[1]), hn::Shuffle1032(x));
#if HWY_MAX_BYTES > 16
    x = hn::MulAdd(x, hn::LoadU(kWordFloats, kSigns[2]), hn::SwapAdjacentBlocks(x));
#endif
#endif
    return x;
  }

  HWY_INLINE Vector At(int word, int byte) const {
    return hn::LoadU(kWordFloats, values_ + byte * kBlockWords + word);
  }

  alignas(kCacheLine) float values_[kBlockSize];
};

inline void Quantize(const float* values, int count, QuantizedBlock* blocks) {
  // Each stage runs on several blocks, because one block's chain of operations is long and narrow.
  constexpr int kAtOnce = 16;
  RotatedBlock rotated[kAtOnce];
  float steps[kAtOnce];
  for (int first = 0; first < count; first += kAtOnce * kBlockSize) {
    const int run = std::min(kAtOnce, CeilDiv(count - first, kBlockSize));
    for (int b = 0; b < run; ++b) {
      rotated[b].Rotate(values + first + b * kBlockSize, count - first - b * kBlockSize);
    }
    for (int b = 0; b < run; ++b) steps[b] = rotated[b].FinestStep<Operand::kActivations>();
    for (int b = 0; b < run; ++b) rotated[b].Round(steps[b], *blocks++);
  }
}

REPARTEE_END_VECTOR_CODE
