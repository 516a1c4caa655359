// How int8 weights lie in memory: in tiles that one block reads whole, each ordered so that a
// lane's 16 bytes are its share of four mma.sync operands. Padding is zero.
#pragma once

#include <cstdint>

#include "kernels/common/arithmetic.h"

namespace repartee::cuda {

inline constexpr int kTileOutputs = 128;
inline constexpr int kTileInputs = 64;
inline constexpr int kTileBytes = kTileOutputs * kTileInputs;

constexpr int64_t Int8Bytes(int64_t outputs, int64_t inputs) {
  return RoundUp(outputs, kTileOutputs) * RoundUp(inputs, kTileInputs);
}

// Inside a tile the order is [32 outputs][16 inputs][lane][8 outputs][byte]. A word's even bytes
// are the operand's first register and its odd bytes the second, so one mask separates them.
REPARTEE_HOST_DEVICE constexpr int64_t Int8Offset(int output, int input, int inputs) {
  const int64_t tile =
      int64_t{output / kTileOutputs} * CeilDiv(inputs, kTileInputs) + input / kTileInputs;
  const int warp = output % kTileOutputs / 32;
  const int slice = input % kTileInputs / 16;
  const int lane = output % 8 * 4 + input % 8 / 2;
  const int word = output % 32 / 8;
  const int byte = input % 2 * 2 + input % 16 / 8;
  return tile * kTileBytes + (((warp * 4 + slice) * 32 + lane) * 4 + word) * 4 + byte;
}

}  // namespace repartee::cuda
