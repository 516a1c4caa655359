// The vector kernels, compiled once for each instruction set. They run on the calling thread and
// allocate nothing. What they compute for a row depends on that row alone, to the last bit.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/common/step.h"
#include "kernels/cpu/attention.h"
#include "kernels/cpu/packed_matrix.h"

namespace repartee::cpu {

// Some rows times one panel. The kernel also prefetches the panel after it.
struct PanelProduct {
  PackedMatrix matrix;
  int64_t panel;
  int rows;
  const float* values;           // [rows][inputs]; read for f32 and bf16 weights.
  const QuantizedBlock* blocks;  // [rows][blocks]; read for int8 weights.
  float* out;                    // [rows][kPanelWidth], with rows out_stride apart.
  int64_t out_stride;
};

struct Kernels {
  const char* name;

  // Stores `values`, [inputs], as the weights of one output, and reads them back.
  void (*pack_output)(const float* values, const PackedMatrix& matrix, int64_t output);
  void (*unpack_output)(const PackedMatrix& matrix, int64_t output, float* values);
  // Fills CeilDiv(count, kBlockSize) blocks. A value that is not finite makes its scale NaN.
  void (*quantize)(const float* values, int count, QuantizedBlock* blocks);
  void (*multiply)(const PanelProduct& product);
  // gate = activation(gate) * up. `count` is a multiple of kPanelWidth.
  void (*activate)(GateActivation activation, float* gate, const float* up, int count);

  void (*add)(const float* update, int count, float* sum);
  // `out` may be `values`.
  void (*rms_norm)(const float* values, const float* weight, int count, float epsilon, float* out);
  // Turns channels i and half + i of a head. `turns` holds `half` cosines, then as many sines.
  void (*rotate)(const float* turns, int half, float* head);
  void (*store_kv)(const float* key, const float* value, const KvPages& cache, int slot);
  void (*attend)(const AttentionTile& tile);

  // NaN unless every value is finite.
  float (*log_sum_exp)(const float* values, int count);
  // The first index from `begin` on whose value exceeds `threshold`, or `end`.
  int (*find_above)(const float* values, int begin, int end, float threshold);
};

// The sets that this machine can run, fastest first. The last is the portable one.
std::vector<const Kernels*> SupportedKernels();

}  // namespace repartee::cpu
