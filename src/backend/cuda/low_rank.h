#pragma once

#include <memory>

#include "kernels/cuda/adapter.h"
#include "src/backend/backend.h"
#include "src/backend/cuda/handles.h"

namespace repartee::cuda {

struct DeviceLowRank final : LowRank {
  static absl::StatusOr<std::unique_ptr<DeviceLowRank>> Load(const LowRankSource& source,
                                                             cudaStream_t stream);

  DeviceMemory values;  // Both matrices.
  LowRankWeights weights = {};
};

inline const DeviceLowRank& OnDevice(const LowRank& update) {
  return static_cast<const DeviceLowRank&>(update);
}

}  // namespace repartee::cuda
