// cuBLASLt and NCCL, loaded when first needed. A CUDA build therefore starts on a host that has
// neither, and one that serves on a CPU does not map their hundreds of megabytes.
#pragma once

#include <cublasLt.h>
#include <nccl.h>

#include "absl/status/statusor.h"

#define REPARTEE_CUBLASLT_FUNCTIONS(X)    \
  X(cublasLtCreate)                       \
  X(cublasLtDestroy)                      \
  X(cublasLtGetStatusString)              \
  X(cublasLtMatmul)                       \
  X(cublasLtMatmulAlgoGetHeuristic)       \
  X(cublasLtMatmulDescCreate)             \
  X(cublasLtMatmulDescDestroy)            \
  X(cublasLtMatmulDescSetAttribute)       \
  X(cublasLtMatmulPreferenceCreate)       \
  X(cublasLtMatmulPreferenceDestroy)      \
  X(cublasLtMatmulPreferenceSetAttribute) \
  X(cublasLtMatrixLayoutCreate)           \
  X(cublasLtMatrixLayoutDestroy)

#define REPARTEE_NCCL_FUNCTIONS(X) \
  X(ncclAllReduce)                 \
  X(ncclCommAbort)                 \
  X(ncclCommInitRank)              \
  X(ncclGetErrorString)            \
  X(ncclGetLastError)              \
  X(ncclGetUniqueId)

namespace repartee::cuda {

// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is declared here.
#define REPARTEE_DECLARE_FUNCTION(name) decltype(&::name) name;
struct CublasLt {
  REPARTEE_CUBLASLT_FUNCTIONS(REPARTEE_DECLARE_FUNCTION)
};
struct Nccl {
  REPARTEE_NCCL_FUNCTIONS(REPARTEE_DECLARE_FUNCTION)
};
#undef REPARTEE_DECLARE_FUNCTION

// Thread-safe. The libraries stay loaded for the life of the process.
absl::StatusOr<CublasLt> LoadCublasLt();
absl::StatusOr<Nccl> LoadNccl();

}  // namespace repartee::cuda
