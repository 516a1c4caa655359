// What the back end's opaque resources are on a GPU.
#pragma once

#include "kernels/cuda/types.h"
#include "src/backend/backend.h"
#include "src/backend/cuda/handles.h"

namespace repartee::cuda {

struct DeviceMatrix final : Matrix {
  DeviceMemory values;
  DeviceMemory scales;  // Empty for bf16.
  DeviceMemory bias;    // May be empty.
  Weights weights = {};
};

struct DeviceVector final : Vector {
  DeviceMemory values;
};

struct DeviceActivations final : Activations {
  DeviceMemory values;
  RowSet rows = RowSet::kAll;
  int columns = 0;
  bool wide = false;

  int row_bytes() const { return columns * static_cast<int>(wide ? sizeof(float) : sizeof(Bf16)); }
  float* floats() const { return values.as<float>(); }
  Bf16* halves() const { return values.as<Bf16>(); }
  Output output() const { return {values.as<void>(), columns, wide}; }
};

struct DeviceKvCache final : KvCache {
  DeviceMemory pages;
};

inline const DeviceMatrix& OnDevice(const Matrix& matrix) {
  return static_cast<const DeviceMatrix&>(matrix);
}
inline const DeviceActivations& OnDevice(const Activations& activations) {
  return static_cast<const DeviceActivations&>(activations);
}
inline const DeviceKvCache& OnDevice(const KvCache& cache) {
  return static_cast<const DeviceKvCache&>(cache);
}
inline const float* FloatsOf(const Vector* vector) {
  return vector == nullptr ? nullptr : static_cast<const DeviceVector*>(vector)->values.as<float>();
}
inline int LengthOf(const Vector* vector) {
  if (vector == nullptr) return 0;
  return static_cast<int>(static_cast<const DeviceVector*>(vector)->values.size() / sizeof(float));
}

}  // namespace repartee::cuda
