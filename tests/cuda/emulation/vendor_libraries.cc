// Takes the place of the file that loads the real libraries.
#include "src/backend/cuda/vendor_libraries.h"

namespace repartee::cuda {

#define REPARTEE_STAND_IN(name) ::name,

absl::StatusOr<CublasLt> LoadCublasLt() {
  return CublasLt{REPARTEE_CUBLASLT_FUNCTIONS(REPARTEE_STAND_IN)};
}

absl::StatusOr<Nccl> LoadNccl() { return Nccl{REPARTEE_NCCL_FUNCTIONS(REPARTEE_STAND_IN)}; }

}  // namespace repartee::cuda
