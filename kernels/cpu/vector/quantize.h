// Rounding to int8.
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

constexpr hn::CappedTag<float, kBlockWords> kWordFloats;
constexpr hn::CappedTag<int32_t, kBlockWords> kWordInts;
constexpr int kWordLanes = hn::MaxLanes(kWordFloats);

// One block of a row, padded with zeros where the row ends within it.
class BlockView {
 public:
  HWY_INLINE BlockView(const float* row, int count, int block) : values_(row + block * kBlockSize) {
    if (const int left = count - block * kBlockSize; HWY_UNLIKELY(left < kBlockSize)) {
      std::fill(std::copy_n(values_, left, padded_), padded_ + kBlockSize, 0.0F);
      values_ = padded_;
    }
  }

  // The smallest step that keeps the rounded block within bounds, or NaN if it is not finite.
  template <Operand kOperand>
  HWY_INLINE float FinestStep() const {
    auto largest = hn::Zero(kWordFloats);
    float longest = 0;
    float zero_if_finite = 0;
    REPARTEE_UNROLL
    for (int byte = 0; byte < 4; byte += 2) {
      auto squares = hn::Zero(kWordFloats);
      for (int word = 0; word < kBlockWords; word += kWordLanes) {
        const auto a = At(word, byte);
        const auto b = At(word, byte + 1);
        squares = hn::MulAdd(a, a, hn::MulAdd(b, b, squares));
        largest = hn::Max(largest, hn::Max(hn::Abs(a), hn::Abs(b)));
        // x86 saturates the sum of two neighbours' products with weights of up to 255.
        if (kOperand == Operand::kActivations) largest = hn::Max(largest, hn::Abs(hn::Add(a, b)));
      }
      const float sum = SumOf(squares);
      longest = std::max(longest, sum);
      zero_if_finite += 0 * sum;
    }
    return zero_if_finite + std::max({MaxOf(largest) * (1 / kMaxByte),
                                      std::sqrt(longest) * (1 / kMaxHalfLength), kMinStep});
  }

  HWY_INLINE void Round(float step, QuantizedBlock& out) const {
    const auto factor = hn::Set(kWordFloats, 1 / step);
    auto sums = hn::Zero(kWordInts);  // The low halves' sum, plus 2^16 times the high halves'.
    for (int word = 0; word < kBlockWords; word += kWordLanes) {
      auto words = hn::Zero(kWordInts);
      REPARTEE_UNROLL
      for (int byte = 0; byte < 4; ++byte) {
        const auto rounded = hn::NearestInt(hn::Mul(At(word, byte), factor));
        const auto low_byte = hn::And(rounded, hn::Set(kWordInts, 0xFF));
        words = hn::Or(words, hn::ShiftLeftSame(low_byte, 8 * byte));
        sums = hn::Add(sums, hn::ShiftLeftSame(rounded, byte / 2 * 16));
      }
      hn::StoreU(words, kWordInts, reinterpret_cast<int32_t*>(out.words + word));
    }
    const int64_t both = SumOf(sums);
    const int low = static_cast<int16_t>(both);
    const int high = static_cast<int>((both - low) >> 16);
    out.scale = step;
    out.correction = -kWeightOffset * (low + high);
    out.half_corrections = static_cast<uint16_t>(-kWeightOffset * low) |
                           static_cast<uint32_t>(-kWeightOffset * high) << 16;
  }

 private:
  HWY_INLINE hn::Vec<decltype(kWordFloats)> At(int word, int byte) const {
    return hn::LoadU(kWordFloats, values_ + byte * kBlockWords + word);
  }

  const float* values_;
  float padded_[kBlockSize];
};

inline void Quantize(const float* values, int count, QuantizedBlock* blocks) {
  // Two loops, because each block's chain of dependent operations is too long to overlap whole.
  const int block_count = CeilDiv(count, kBlockSize);
  for (int block = 0; block < block_count; ++block) {
    blocks[block].scale = BlockView(values, count, block).FinestStep<Operand::kActivations>();
  }
  for (int block = 0; block < block_count; ++block) {
    BlockView(values, count, block).Round(blocks[block].scale, blocks[block]);
  }
}

inline void PackInt8(const float* values, const PackedMatrix& matrix, int64_t panel, int column) {
  float scale = 0;
  for (int block = 0; block < matrix.blocks(); ++block) {
    const float step = BlockView(values, matrix.inputs, block).FinestStep<Operand::kWeights>();
    if (std::isnan(step) || step / kMaxShort > scale) scale = step / kMaxShort;
  }
  matrix.header(panel)->scales[column] = scale;

  uint32_t* words = matrix.weights<uint32_t>(panel) + column;
  int16_t* multipliers = matrix.multipliers(panel) + column;
  for (int block = 0; block < matrix.blocks(); ++block) {
    const BlockView view(values, matrix.inputs, block);
    const float multiplier =
        std::min(kMaxShort, std::ceil(view.FinestStep<Operand::kWeights>() / scale));
    multipliers[block * kPanelWidth] = static_cast<int16_t>(multiplier);
    QuantizedBlock rounded;
    view.Round(multiplier * scale, rounded);
    for (const uint32_t word : rounded.words) {
      *words = word ^ (kWeightOffset * 0x01010101U);
      words += kPanelWidth;
    }
  }
}

inline uint16_t RoundToBf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

inline void PackOutput(const float* values, const PackedMatrix& matrix, int64_t output) {
  const int64_t panel = output / kPanelWidth;
  const int column = output % kPanelWidth;
  if (matrix.encoding == Encoding::kInt8) return PackInt8(values, matrix, panel, column);
  for (int64_t input = 0; input < matrix.inputs; ++input) {
    if (matrix.encoding == Encoding::kF32) {
      matrix.weights<float>(panel)[input * kPanelWidth + column] = values[input];
    } else {
      matrix.weights<uint16_t>(panel)[input * kPanelWidth + column] = RoundToBf16(values[input]);
    }
  }
}

REPARTEE_END_VECTOR_CODE
