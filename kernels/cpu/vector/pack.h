// Moves one output's weights into a PackedMatrix, and out again.
#pragma once

#include "kernels/cpu/vector/quantize.h"

REPARTEE_BEGIN_VECTOR_CODE

inline void PackInt8(const float* values, const PackedMatrix& matrix, int64_t panel, int column) {
  RotatedBlock rotated;
  float unit = 0;  // What a multiplier of 1 stands for.
  for (int first = 0; first < matrix.inputs; first += kBlockSize) {
    rotated.Rotate(values + first, matrix.inputs - first);
    const float least = rotated.FinestStep<Operand::kWeights>() / kMaxShort;
    if (std::isnan(least) || least > unit) unit = least;
  }
  matrix.header(panel)->scales[column] = unit / kBlockSize;

  uint32_t* words = matrix.weights<uint32_t>(panel) + column;
  int16_t* multipliers = matrix.multipliers(panel) + column;
  for (int first = 0; first < matrix.inputs; first += kBlockSize) {
    rotated.Rotate(values + first, matrix.inputs - first);
    const float multiplier =
        std::min(kMaxShort, std::ceil(rotated.FinestStep<Operand::kWeights>() / unit));
    multipliers[first / kBlockSize * kPanelWidth] = static_cast<int16_t>(multiplier);
    QuantizedBlock rounded;
    rotated.Round(multiplier * unit, rounded);
    for (const uint32_t word : rounded.words) {
      *words = word ^ kOffsetInEachByte;
      words += kPanelWidth;
    }
  }
}

inline void UnpackInt8(const PackedMatrix& matrix, int64_t panel, int column, float* values) {
  const uint32_t* words = matrix.weights<uint32_t>(panel) + column;
  const int16_t* multipliers = matrix.multipliers(panel) + column;
  for (int first = 0; first < matrix.inputs; first += kBlockSize) {
    const int16_t multiplier = multipliers[first / kBlockSize * kPanelWidth];
    const float step = matrix.header(panel)->scales[column] * multiplier;
    float stored[kBlockSize];
    for (int word = 0; word < kBlockWords; ++word, words += kPanelWidth) {
      for (int byte = 0; byte < 4; ++byte) {
        const uint8_t raised = *words >> 8 * byte;
        stored[byte * kBlockWords + word] = step * (raised - kWeightOffset);
      }
    }
    RotatedBlock restored;
    restored.Rotate(stored, kBlockSize);
    std::copy_n(restored.values(), std::min(kBlockSize, matrix.inputs - first), values + first);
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

inline void UnpackOutput(const PackedMatrix& matrix, int64_t output, float* values) {
  const int64_t panel = output / kPanelWidth;
  const int column = output % kPanelWidth;
  if (matrix.encoding == Encoding::kInt8) return UnpackInt8(matrix, panel, column, values);
  for (int64_t input = 0; input < matrix.inputs; ++input) {
    const int64_t index = input * kPanelWidth + column;
    values[input] =
        matrix.encoding == Encoding::kF32
            ? matrix.weights<float>(panel)[index]
            : std::bit_cast<float>(uint32_t{matrix.weights<uint16_t>(panel)[index]} << 16);
  }
}

REPARTEE_END_VECTOR_CODE
