// How weights, and the rows that int8 weights multiply, lie in memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/common/arithmetic.h"

namespace repartee::cpu {

// Outputs that are computed side by side, so that no product needs a sum across a vector.
inline constexpr int kPanelWidth = 16;
// Inputs that are rotated together and share a scale in int8: see vector/quantize.h. They fill
// kBlockWords 32-bit words, with value i in byte i / kBlockWords of word i % kBlockWords.
inline constexpr int kBlockSize = 32;
inline constexpr int kBlockWords = kBlockSize / 4;
inline constexpr int kCacheLine = 64;
// int8 weights are stored with this added, because x86 multiplies unsigned bytes by signed ones.
inline constexpr int kWeightOffset = 128;
inline constexpr uint32_t kOffsetInEachByte = kWeightOffset * 0x01010101U;

// One block of a row of activations.
struct QuantizedBlock {
  uint32_t words[kBlockWords];
  float scale;
  // What cancels kWeightOffset in a sum over the block.
  int32_t correction;
  // The same, modulo 2^16, for the sums over the words' low halves and over their high halves.
  uint32_t half_corrections;
};

enum class Encoding { kF32, kBf16, kInt8 };

// A view of panels of kPanelWidth outputs each, which lie one after another. A panel starts with
// a PanelHeader. In f32 and bf16, [inputs][kPanelWidth] values follow. In int8 there follow
// [blocks][kBlockWords][kPanelWidth] words and [blocks][kPanelWidth] int16 multipliers, and a
// rotated weight is (byte - kWeightOffset) * multiplier * its output's scale.
struct PackedMatrix {
  struct PanelHeader {
    float scales[kPanelWidth];
    float biases[kPanelWidth];
  };
  static constexpr int kBlockBytes = kBlockSize * kPanelWidth;

  Encoding encoding = Encoding::kF32;
  int inputs = 0;
  std::byte* data = nullptr;  // Aligned to kCacheLine.

  int blocks() const { return CeilDiv(inputs, kBlockSize); }
  int64_t panel_bytes() const {
    const int64_t output_bytes = encoding == Encoding::kInt8
                                     ? blocks() * (kBlockSize + sizeof(int16_t))
                                     : inputs * (encoding == Encoding::kF32 ? 4 : 2);
    return RoundUp(sizeof(PanelHeader) + kPanelWidth * output_bytes, kCacheLine);
  }
  PanelHeader* header(int64_t panel) const {
    return reinterpret_cast<PanelHeader*>(data + panel * panel_bytes());
  }
  template <typename T>
  T* weights(int64_t panel) const {
    return reinterpret_cast<T*>(header(panel) + 1);
  }
  int16_t* multipliers(int64_t panel) const {
    return reinterpret_cast<int16_t*>(weights<std::byte>(panel) + int64_t{blocks()} * kBlockBytes);
  }
};

}  // namespace repartee::cpu
