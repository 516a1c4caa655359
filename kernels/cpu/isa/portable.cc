#include "kernels/cpu/vector/table.h"

REPARTEE_BEGIN_VECTOR_CODE

struct Portable : WideBlockSums {
  static constexpr int kByteRows = 1;
  static constexpr int kWordRows = 1;

  // Adds each lane's products of the narrower integers that fill it.
  template <typename A, typename B>
  static HWY_INLINE Ints AddProducts(Ints sums, Ints a, Ints b) {
    constexpr int kPerLane = 4 / sizeof(A);
    A left[kLanes][kPerLane];
    B right[kLanes][kPerLane];
    int32_t products[kLanes] = {};
    std::memcpy(left, &a, sizeof(left));
    std::memcpy(right, &b, sizeof(right));
    for (int lane = 0; lane < kLanes; ++lane) {
      for (int i = 0; i < kPerLane; ++i) products[lane] += left[lane][i] * right[lane][i];
    }
    return hn::Add(sums, hn::LoadU(kInts, products));
  }

  static HWY_INLINE Ints StartBlock(const QuantizedBlock& block) {
    return hn::Set(kInts, block.correction);
  }
  static HWY_INLINE Ints AddBytes(Ints sums, Ints weights, Ints row) {
    return AddProducts<uint8_t, int8_t>(sums, weights, row);
  }
  static HWY_INLINE Ints AddPairs(Ints sums, Ints a, Ints b) {
    return AddProducts<int16_t, int16_t>(sums, a, b);
  }
};

REPARTEE_END_VECTOR_CODE

namespace repartee::cpu {
extern const Kernels kPortableKernels = KernelsFor<Portable>("portable");
}
