#define REPARTEE_CPU_FEATURES "arch=armv8.2-a+dotprod+crypto"
#include "kernels/cpu/vector/table.h"

REPARTEE_BEGIN_VECTOR_CODE

// Arm multiplies signed bytes by signed ones, so the weights lose their offset as they are loaded.
struct Neon : WideBlockSums {
  static constexpr int kByteRows = 4;
  static constexpr int kWordRows = 4;

  static HWY_INLINE Ints StartBlock(const QuantizedBlock&) { return hn::Zero(kInts); }
  static HWY_INLINE Ints AddBytes(Ints sums, Ints weights, Ints row) {
    const int8x16_t centred =
        veorq_s8(vreinterpretq_s8_s32(weights.raw), vdupq_n_s8(-kWeightOffset));
    return Ints(vdotq_s32(sums.raw, centred, vreinterpretq_s8_s32(row.raw)));
  }
  static HWY_INLINE Ints AddPairs(Ints sums, Ints a, Ints b) {
    const int16x8_t left = vreinterpretq_s16_s32(a.raw);
    const int16x8_t right = vreinterpretq_s16_s32(b.raw);
    const int32x4_t low = vmull_s16(vget_low_s16(left), vget_low_s16(right));
    return Ints(vaddq_s32(sums.raw, vpaddq_s32(low, vmull_high_s16(left, right))));
  }
};

REPARTEE_END_VECTOR_CODE

namespace repartee::cpu {
extern const Kernels kNeonKernels = KernelsFor<Neon>("NEON");
}
