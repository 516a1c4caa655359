#define HWY_BASELINE_TARGETS (HWY_SCALAR | HWY_AVX3)
#define REPARTEE_CPU_FEATURES HWY_TARGET_STR ",prfchw,avx512vnni"
#include "kernels/cpu/vector/table.h"

REPARTEE_BEGIN_VECTOR_CODE

struct Avx512Vnni : WideBlockSums {
  static constexpr int kByteRows = 8;
  static constexpr int kWordRows = 8;

  static HWY_INLINE Ints StartBlock(const QuantizedBlock& block) {
    return hn::Set(kInts, block.correction);
  }
  static HWY_INLINE Ints AddBytes(Ints sums, Ints weights, Ints row) {
    return {_mm512_dpbusd_epi32(sums.raw, weights.raw, row.raw)};
  }
  static HWY_INLINE Ints AddPairs(Ints sums, Ints a, Ints b) {
    return {_mm512_dpwssd_epi32(sums.raw, a.raw, b.raw)};
  }
};

REPARTEE_END_VECTOR_CODE

namespace repartee::cpu {
extern const Kernels kAvx512VnniKernels = KernelsFor<Avx512Vnni>("AVX-512 VNNI");
}
