#include "kernels/cpu/packed_matrix.h"

#include <bit>

namespace repartee::cpu {
namespace {

float WeightAt(const PackedMatrix& matrix, int64_t panel, int column, int64_t input) {
  const int64_t index = input * kPanelWidth + column;
  if (matrix.encoding == Encoding::kF32) return matrix.weights<float>(panel)[index];
  if (matrix.encoding == Encoding::kBf16) {
    return std::bit_cast<float>(uint32_t{matrix.weights<uint16_t>(panel)[index]} << 16);
  }
  const int64_t block = input / kBlockSize;
  const int64_t word = block * kBlockWords + input % kBlockWords;
  const uint8_t byte = matrix.weights<uint32_t>(panel)[word * kPanelWidth + column] >>
                       (input % kBlockSize / kBlockWords * 8);
  const int multiplier = matrix.multipliers(panel)[block * kPanelWidth + column];
  return static_cast<float>((byte - kWeightOffset) * multiplier) *
         matrix.header(panel)->scales[column];
}

}  // namespace

void UnpackOutput(const PackedMatrix& matrix, int64_t output, float scale, float* values) {
  for (int input = 0; input < matrix.inputs; ++input) {
    values[input] = scale * WeightAt(matrix, output / kPanelWidth, output % kPanelWidth, input);
  }
}

}  // namespace repartee::cpu
