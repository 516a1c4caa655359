// Takes the back end's place in a build with no CUDA toolkit.
#include "src/backend/cuda/cuda_backend.h"

namespace repartee {

absl::Status FindCudaDevice() {
  return absl::FailedPreconditionError(
      "this build has no CUDA back end: it was built without nvcc");
}

absl::StatusOr<std::unique_ptr<Backend>> NewCudaBackend(const BackendOptions& /*options*/) {
  return FindCudaDevice();
}

}  // namespace repartee
