#pragma once

#include "kernels/cpu/vector/attention.h"
#include "kernels/cpu/vector/pack.h"
#include "kernels/cpu/vector/product.h"
#include "kernels/cpu/vector/quantize.h"
#include "kernels/cpu/vector/rows.h"

namespace repartee::cpu {

template <typename Isa>
consteval Kernels KernelsFor(const char* name) {
  return {.name = name,
          .pack_output = PackOutput,
          .unpack_output = UnpackOutput,
          .quantize = Quantize,
          .multiply = Multiply<Isa>,
          .activate = Activate,
          .add = Add,
          .rms_norm = RmsNorm,
          .rotate = Rotate,
          .store_kv = StoreKv,
          .attend = Attend<Isa>,
          .log_sum_exp = LogSumExp,
          .find_above = FindAbove};
}

}  // namespace repartee::cpu
