#pragma once

#include <string>

#include "kernels/cuda/types.h"
#include "src/backend/cuda/handles.h"

namespace repartee::cuda {

// One GPU and a stream on it.
struct Device {
  int index = 0;
  std::string description;
  OwnedStream owner;
  Stream stream;

  // CUDA keeps a current GPU for each thread, so every entry from outside starts with this.
  absl::Status Select() const { return Check(cudaSetDevice(index), "selecting the GPU"); }
};

// Opens and selects the GPU of the `local_rank`th rank on this host.
absl::StatusOr<Device> OpenDevice(int local_rank);

}  // namespace repartee::cuda
