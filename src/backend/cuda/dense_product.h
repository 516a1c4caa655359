// bf16 products through cuBLASLt, with float32 accumulation.
#pragma once

#include <map>
#include <memory>
#include <tuple>

#include "kernels/cuda/types.h"
#include "src/backend/cuda/handles.h"
#include "src/backend/cuda/vendor_libraries.h"

namespace repartee::cuda {

// Keeps a plan for each shape that it has seen. One thread at a time.
class DenseProduct {
 public:
  absl::Status Init(cudaStream_t stream);

  // Queues out [rows, outputs] = in [rows, inputs] * weights^T.
  absl::Status Run(int rows, const Bf16* in, const Weights& weights, const Output& out);

 private:
  template <typename Handle>
  using Descriptor = std::unique_ptr<std::remove_pointer_t<Handle>, cublasStatus_t (*)(Handle)>;
  using Layout = Descriptor<cublasLtMatrixLayout_t>;
  struct Plan {
    Layout weights;
    Layout in;
    Layout out;
    cublasLtMatmulAlgo_t algorithm;
  };
  // Rows, outputs, inputs, and the output's stride, width and alignment.
  using Shape = std::tuple<int, int, int, int64_t, bool, uint32_t>;

  absl::Status Check(cublasStatus_t status, const char* doing) const;
  absl::StatusOr<Layout> NewLayout(cudaDataType type, int rows, int columns, int64_t stride) const;
  absl::StatusOr<Plan> NewPlan(const Shape& shape) const;

  CublasLt api_ = {};
  cudaStream_t stream_ = nullptr;
  DeviceMemory workspace_;
  Descriptor<cublasLtHandle_t> handle_{nullptr, nullptr};
  Descriptor<cublasLtMatmulDesc_t> operation_{nullptr, nullptr};
  std::map<Shape, Plan> plans_;
};

}  // namespace repartee::cuda
