// What the back end's opaque resources are on a CPU, and what its operations run on.
#pragma once

#include <algorithm>
#include <vector>

#include "kernels/cpu/kernels.h"
#include "src/backend/backend.h"
#include "src/backend/cpu/memory.h"
#include "src/base/thread_pool.h"

namespace repartee::cpu {

struct Cores {
  const Kernels& kernels;
  ThreadPool pool;
};

// A gated matrix stores kBlockSize outputs of the gate, then the kBlockSize that they scale, and
// so on, which lets one task finish a whole block of the result.
struct CpuMatrix : Matrix {
  Memory memory;
  PackedMatrix packed;
  int64_t outputs = 0;
};

struct CpuVector : Vector {
  std::vector<float> values;
};

// Always float32. A buffer that int8 weights may multiply also keeps its rows in blocks.
struct CpuActivations : Activations {
  RowSet row_set = RowSet::kAll;
  int max_rows = 0;
  int columns = 0;
  Memory values;
  Memory blocks;  // May be null.
  // Most operations quantise what they write while it is in the cache. Products make up for others.
  mutable bool blocks_are_current = false;

  float* row(int64_t index) const {
    return reinterpret_cast<float*>(values.get()) + index * columns;
  }
  QuantizedBlock* row_blocks(int64_t index) const {
    if (blocks == nullptr) return nullptr;
    return reinterpret_cast<QuantizedBlock*>(blocks.get()) + index * CeilDiv(columns, kBlockSize);
  }
  // Brings the blocks of `count` columns up to date. `first` is a multiple of kBlockSize.
  void Quantize(const Kernels& kernels, int index, int first, int count) const {
    if (blocks == nullptr) return;
    kernels.quantize(row(index) + first, count, row_blocks(index) + first / kBlockSize);
  }
};

struct CpuKvCache : KvCache {
  std::shared_ptr<const PageSlab> slab;
  int64_t offset = 0;  // Of this layer in each page.
  KvPages layout;      // With no data.
};

inline const CpuMatrix& Own(const Matrix& matrix) { return static_cast<const CpuMatrix&>(matrix); }
inline const std::vector<float>& Own(const Vector& vector) {
  return static_cast<const CpuVector&>(vector).values;
}
inline const CpuActivations& Own(const Activations& buffer) {
  return static_cast<const CpuActivations&>(buffer);
}
inline KvPages Own(const KvCache& cache) {
  const auto& own = static_cast<const CpuKvCache&>(cache);
  KvPages pages = own.layout;
  pages.data = own.slab->data() + own.offset;
  pages.page_stride = own.slab->page_stride();
  return pages;
}

}  // namespace repartee::cpu
