// cuBLASLt is column-major, so row-major out = in * weights^T is out^T = (weights^T)^T * in^T,
// with each matrix read where it lies.
#include "src/backend/cuda/dense_product.h"

#include <bit>

#include "absl/strings/str_cat.h"
#include "src/base/status.h"

namespace repartee::cuda {
namespace {

constexpr uint64_t kWorkspaceBytes = 32 << 20;  // What cuBLAS recommends for Hopper.

// A rank's columns of the logits may start anywhere; other outputs start an allocation.
uint32_t AlignmentOf(const void* pointer) {
  return 1U << std::countr_zero(reinterpret_cast<uintptr_t>(pointer) | 256);
}

}  // namespace

absl::Status DenseProduct::Check(cublasStatus_t status, const char* doing) const {
  if (status == CUBLAS_STATUS_SUCCESS) return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat("cuBLASLt failed while ", doing, ": ", api_.cublasLtGetStatusString(status)));
}

absl::Status DenseProduct::Init(cudaStream_t stream) {
  stream_ = stream;
  ASSIGN_OR_RETURN(api_, LoadCublasLt());
  RETURN_IF_ERROR(workspace_.Reserve(kWorkspaceBytes).status());
  cublasLtHandle_t handle = nullptr;
  RETURN_IF_ERROR(Check(api_.cublasLtCreate(&handle), "starting"));
  handle_ = {handle, api_.cublasLtDestroy};
  cublasLtMatmulDesc_t operation = nullptr;
  RETURN_IF_ERROR(
      Check(api_.cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F), "starting"));
  operation_ = {operation, api_.cublasLtMatmulDescDestroy};
  const cublasOperation_t transpose = CUBLAS_OP_T;
  return Check(api_.cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSA,
                                                   &transpose, sizeof(transpose)),
               "starting");
}

absl::StatusOr<DenseProduct::Layout> DenseProduct::NewLayout(cudaDataType type, int rows,
                                                             int columns, int64_t stride) const {
  cublasLtMatrixLayout_t layout = nullptr;
  RETURN_IF_ERROR(
      Check(api_.cublasLtMatrixLayoutCreate(&layout, type, rows, columns, stride), "planning"));
  return Layout(layout, api_.cublasLtMatrixLayoutDestroy);
}

absl::StatusOr<DenseProduct::Plan> DenseProduct::NewPlan(const Shape& shape) const {
  const auto [rows, outputs, inputs, stride, wide, alignment] = shape;
  ASSIGN_OR_RETURN(Layout weights, NewLayout(CUDA_R_16BF, inputs, outputs, inputs));
  ASSIGN_OR_RETURN(Layout in, NewLayout(CUDA_R_16BF, inputs, rows, inputs));
  ASSIGN_OR_RETURN(Layout out, NewLayout(wide ? CUDA_R_32F : CUDA_R_16BF, outputs, rows, stride));

  cublasLtMatmulPreference_t preference = nullptr;
  RETURN_IF_ERROR(Check(api_.cublasLtMatmulPreferenceCreate(&preference), "planning"));
  const Descriptor<cublasLtMatmulPreference_t> owner(preference,
                                                     api_.cublasLtMatmulPreferenceDestroy);
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    return Check(
        api_.cublasLtMatmulPreferenceSetAttribute(preference, attribute, &value, sizeof(value)),
        "planning");
  };
  RETURN_IF_ERROR(prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kWorkspaceBytes));
  RETURN_IF_ERROR(prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment));
  RETURN_IF_ERROR(prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment));
  // A product that is split by input must not be summed in bf16.
  RETURN_IF_ERROR(prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                         uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE}));

  cublasLtMatmulHeuristicResult_t best = {};
  int found = 0;
  RETURN_IF_ERROR(Check(
      api_.cublasLtMatmulAlgoGetHeuristic(handle_.get(), operation_.get(), weights.get(), in.get(),
                                          out.get(), out.get(), preference, 1, &best, &found),
      "planning"));
  if (found == 0) RETURN_IF_ERROR(Check(CUBLAS_STATUS_NOT_SUPPORTED, "planning"));
  return Plan{std::move(weights), std::move(in), std::move(out), best.algo};
}

absl::Status DenseProduct::Run(int rows, const Bf16* in, const Weights& weights,
                               const Output& out) {
  const Shape shape = {rows,       weights.outputs, weights.inputs,
                       out.stride, out.wide,        AlignmentOf(out.data)};
  auto entry = plans_.find(shape);
  if (entry == plans_.end()) {
    ASSIGN_OR_RETURN(Plan plan, NewPlan(shape));
    entry = plans_.emplace(shape, std::move(plan)).first;
  }
  const Plan& plan = entry->second;
  const float one = 1;
  const float zero = 0;
  return Check(api_.cublasLtMatmul(handle_.get(), operation_.get(), &one, weights.data,
                                   plan.weights.get(), in, plan.in.get(), &zero, out.data,
                                   plan.out.get(), out.data, plan.out.get(), &plan.algorithm,
                                   workspace_.as<void>(), kWorkspaceBytes, stream_),
               "multiplying");
}

}  // namespace repartee::cuda
