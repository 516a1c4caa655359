#pragma once

#include <cuda_runtime.h>

#include <memory>

#include "absl/status/statusor.h"
#include "src/backend/communicator.h"

namespace repartee::cuda {

// The same ranks as `host`, whose sums are queued on `stream` and act on the current GPU's memory.
// Every rank calls this at once. `host` and `stream` must outlive the result.
absl::StatusOr<std::unique_ptr<Communicator>> NewNcclCommunicator(Communicator& host,
                                                                  cudaStream_t stream);

}  // namespace repartee::cuda
