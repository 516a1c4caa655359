// The layouts follow the PTX manual, which puts each lane in a group, lane / 4, at a place within
// it, lane % 4. A register holds two neighbouring 16-bit elements, the first in its low half.
#include "tests/cuda/emulation/warp_instructions.h"

#include <cstring>

#include "tests/cuda/emulation/bf16.h"
#include "tests/cuda/emulation/machine.h"

namespace repartee::emulation {
namespace {

template <typename Operands>
Operands& Of(const WarpOperands& lanes, int lane) {
  return *static_cast<Operands*>(lanes[lane]);
}

struct ShuffleOperands {
  uint64_t value;
  int source;
  uint64_t result;
};

void ShuffleAll(const WarpOperands& lanes) {
  for (int lane = 0; lane < kLanes; ++lane) {
    auto& own = Of<ShuffleOperands>(lanes, lane);
    own.result = Of<ShuffleOperands>(lanes, own.source).value;
  }
}

struct MatrixOperands {
  uint16_t row[8];
  uint32_t* out;
};

// A group receives one row of each matrix, or one column when transposed.
template <bool kTransposed>
void DistributeAll(const WarpOperands& lanes) {
  for (int matrix = 0; matrix < 4; ++matrix) {
    const auto element = [&](int line, int along) -> uint32_t {
      return Of<MatrixOperands>(lanes, 8 * matrix + (kTransposed ? along : line))
          .row[kTransposed ? line : along];
    };
    for (int lane = 0; lane < kLanes; ++lane) {
      Of<MatrixOperands>(lanes, lane).out[matrix] =
          element(lane / 4, lane % 4 * 2) | element(lane / 4, lane % 4 * 2 + 1) << 16;
    }
  }
}

struct ProductOperands {
  float* sum;
  const uint32_t* a;
  uint32_t b[2];
};

void MultiplyAll(const WarpOperands& lanes) {
  float a[16][16];
  float b[16][8];
  for (int lane = 0; lane < kLanes; ++lane) {
    const auto& own = Of<ProductOperands>(lanes, lane);
    const int group = lane / 4;
    for (int half = 0; half < 2; ++half) {
      const int k = lane % 4 * 2 + half;
      a[group][k] = FromBf16(own.a[0] >> 16 * half);
      a[group + 8][k] = FromBf16(own.a[1] >> 16 * half);
      a[group][k + 8] = FromBf16(own.a[2] >> 16 * half);
      a[group + 8][k + 8] = FromBf16(own.a[3] >> 16 * half);
      b[k][group] = FromBf16(own.b[0] >> 16 * half);
      b[k + 8][group] = FromBf16(own.b[1] >> 16 * half);
    }
  }
  for (int row = 0; row < 16; ++row) {
    float product[8] = {};
    for (int k = 0; k < 16; ++k) {
      for (int column = 0; column < 8; ++column) product[column] += a[row][k] * b[k][column];
    }
    for (int column = 0; column < 8; ++column) {
      auto& owner = Of<ProductOperands>(lanes, row % 8 * 4 + column / 2);
      owner.sum[row / 8 * 2 + column % 2] += product[column];
    }
  }
}

}  // namespace

uint64_t Shuffle(unsigned mask, uint64_t value, int source) {
  if (mask != 0xFFFFFFFFU) Fault("only shuffles of whole warps are emulated");
  ShuffleOperands operands{value, source & (kLanes - 1), 0};
  JoinWarp(ShuffleAll, &operands);
  return operands.result;
}

void DistributeMatrices(const Chunk& row, bool transposed, uint32_t (&out)[4]) {
  MatrixOperands operands{.out = out};
  std::memcpy(operands.row, row.data(), row.size());
  JoinWarp(transposed ? DistributeAll<true> : DistributeAll<false>, &operands);
}

void MultiplyFragments(float (&sum)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  ProductOperands operands{sum, a, {b0, b1}};
  JoinWarp(MultiplyAll, &operands);
}

}  // namespace repartee::emulation
