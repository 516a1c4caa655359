#define HWY_BASELINE_TARGETS (HWY_SCALAR | HWY_AVX2)
#define REPARTEE_CPU_FEATURES HWY_TARGET_STR ",prfchw"
#include "kernels/cpu/vector/table.h"

REPARTEE_BEGIN_VECTOR_CODE

// A block is summed in 16-bit lanes, which the bounds in quantize.h make exact.
struct Avx2 {
  static constexpr int kByteRows = 4;
  static constexpr int kWordRows = 4;

  // Stops the compiler from regrouping a chain of additions, which runs it out of registers.
  static HWY_INLINE Ints InOrder(__m256i sums) {
    asm("" : "+x"(sums));
    return {sums};
  }

  static HWY_INLINE Ints StartBlock(const QuantizedBlock& block) {
    return SplatWord(&block.half_corrections);
  }
  static HWY_INLINE Ints AddBytes(Ints sums, Ints weights, Ints row) {
    return InOrder(_mm256_add_epi16(sums.raw, _mm256_maddubs_epi16(weights.raw, row.raw)));
  }
  static HWY_INLINE Floats EndBlock(Ints sums, const int16_t* multipliers) {
    const __m256i each_twice = _mm256_shuffle_epi8(
        _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(multipliers))),
        _mm256_setr_epi16(0x0100, 0x0100, 0x0302, 0x0302, 0x0504, 0x0504, 0x0706, 0x0706, 0x0908,
                          0x0908, 0x0B0A, 0x0B0A, 0x0D0C, 0x0D0C, 0x0F0E, 0x0F0E));
    return {_mm256_cvtepi32_ps(_mm256_madd_epi16(sums.raw, each_twice))};
  }
  static HWY_INLINE Ints AddPairs(Ints sums, Ints a, Ints b) {
    return InOrder(_mm256_add_epi32(sums.raw, _mm256_madd_epi16(a.raw, b.raw)));
  }
};

REPARTEE_END_VECTOR_CODE

namespace repartee::cpu {
extern const Kernels kAvx2Kernels = KernelsFor<Avx2>("AVX2");
}
