// cuBLASLt's column-major product of bf16 matrices, with float32 accumulation.
#include <cublasLt.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <vector>

#include "tests/cuda/emulation/bf16.h"
#include "tests/cuda/emulation/machine.h"
#include "tests/cuda/emulation/runtime.h"

namespace repartee::emulation {

struct LtHandle {
  int gpu = CurrentGpu();
};

struct LtOperation {
  cublasOperation_t a = CUBLAS_OP_N;
  cublasOperation_t b = CUBLAS_OP_N;
};

struct LtLayout {
  size_t Bytes() const { return ((columns - 1) * stride + rows) * (type == CUDA_R_32F ? 4 : 2); }
  bool operator==(const LtLayout&) const = default;

  cudaDataType type;
  int64_t rows;
  int64_t columns;
  int64_t stride;
};

struct LtPreference {
  // What the caller promises, and so what a chosen algorithm may rely on.
  cublasLtMatmulAlgo_t promises = {.workspace_bytes = 0, .alignments = {256, 256, 256, 256}};
  uint32_t reduction_schemes = 0;
};

namespace {

cublasStatus_t Refuse(cublasStatus_t status, std::string_view why) {
  Explain(why);
  return status;
}

template <typename Handle>
cublasStatus_t Destroy(Handle handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

template <typename T>
cublasStatus_t Set(T& attribute, const void* value, size_t bytes) {
  if (bytes != sizeof(T))
    return Refuse(CUBLAS_STATUS_INVALID_VALUE, "an attribute's size is wrong");
  std::memcpy(&attribute, value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

bool IsAligned(const void* pointer, size_t bytes) {
  return reinterpret_cast<uintptr_t>(pointer) % bytes == 0;
}

// An operand as lines along the inner dimension: the rows of op(A), or the columns of op(B).
struct Operand {
  Operand(const LtLayout& layout, bool lines_are_columns)
      : lines(lines_are_columns ? layout.columns : layout.rows),
        depth(lines_are_columns ? layout.rows : layout.columns),
        line_step(lines_are_columns ? layout.stride : 1),
        depth_step(lines_are_columns ? 1 : layout.stride) {}

  std::vector<float> Read(const void* data) const {
    std::vector<float> values(lines * depth);
    for (int64_t line = 0; line < lines; ++line) {
      const uint16_t* first = static_cast<const uint16_t*>(data) + line * line_step;
      for (int64_t i = 0; i < depth; ++i)
        values[line * depth + i] = FromBf16(first[i * depth_step]);
    }
    return values;
  }

  int64_t lines, depth, line_step, depth_step;
};

struct Product {
  Product(const LtOperation& operation, const LtLayout& a, const LtLayout& b, const LtLayout& c,
          const LtLayout& d)
      : left(a, operation.a == CUBLAS_OP_T),
        right(b, operation.b == CUBLAS_OP_N),
        out(d),
        has_known_types(a.type == CUDA_R_16BF && b.type == CUDA_R_16BF && c == d) {}

  cublasStatus_t Check() const {
    if (!has_known_types) {
      return Refuse(CUBLAS_STATUS_NOT_SUPPORTED, "A and B must be bf16, and C must be like D");
    }
    if (left.depth != right.depth || left.lines != out.rows || right.lines != out.columns) {
      return Refuse(CUBLAS_STATUS_INVALID_VALUE, "the shapes of a product do not agree");
    }
    return CUBLAS_STATUS_SUCCESS;
  }

  void Run(float alpha, const void* a, const void* b, void* d) const {
    const std::vector<float> rows = left.Read(a);
    const std::vector<float> columns = right.Read(b);
    for (int64_t column = 0; column < out.columns; ++column) {
      for (int64_t row = 0; row < out.rows; ++row) {
        const float* first = rows.data() + row * left.depth;
        const float sum = alpha * std::transform_reduce(first, first + left.depth,
                                                        &columns[column * left.depth], 0.0F);
        if (out.type == CUDA_R_32F) {
          static_cast<float*>(d)[column * out.stride + row] = sum;
        } else {
          static_cast<uint16_t*>(d)[column * out.stride + row] = RoundToBf16(sum);
        }
      }
    }
  }

  Operand left;
  Operand right;
  LtLayout out;
  bool has_known_types;
};

}  // namespace
}  // namespace repartee::emulation

inline namespace emulated {

using namespace repartee::emulation;

const char* cublasLtGetStatusString(cublasStatus_t status) {
  return status == CUBLAS_STATUS_SUCCESS ? "success" : cudaGetErrorString(cudaErrorInvalidValue);
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  *handle = new LtHandle;
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) { return Destroy(handle); }

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation,
                                        cublasComputeType_t /*compute*/, cudaDataType scale) {
  if (scale != CUDA_R_32F) return Refuse(CUBLAS_STATUS_NOT_SUPPORTED, "scales must be float32");
  *operation = new LtOperation;
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  return Destroy(operation);
}
cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t bytes) {
  return Set(attribute == CUBLASLT_MATMUL_DESC_TRANSA ? operation->a : operation->b, value, bytes);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t stride) {
  if (rows == 0 || columns == 0 || stride < static_cast<int64_t>(rows)) {
    return Refuse(CUBLAS_STATUS_INVALID_VALUE, "a matrix is empty, or its columns overlap");
  }
  *layout = new LtLayout{type, static_cast<int64_t>(rows), static_cast<int64_t>(columns), stride};
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return Destroy(layout);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  *preference = new LtPreference;
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return Destroy(preference);
}
cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void* value, size_t bytes) {
  if (attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) {
    return Set(preference->promises.workspace_bytes, value, bytes);
  }
  if (attribute == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) {
    return Set(preference->reduction_schemes, value, bytes);
  }
  return Set(
      preference->promises.alignments[attribute - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES],
      value, bytes);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t /*handle*/,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t* results,
                                              int* found) {
  if (wanted < 1) return Refuse(CUBLAS_STATUS_INVALID_VALUE, "no algorithm is asked for");
  if (const cublasStatus_t status = Product(*operation, *a, *b, *c, *d).Check()) return status;
  results[0] = {preference->promises};
  *found = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
  const Product product(*operation, *a_layout, *b_layout, *c_layout, *d_layout);
  if (const cublasStatus_t status = product.Check()) return status;
  if (*static_cast<const float*>(beta) != 0) Fault("only a beta of 0 is emulated");
  if (handle->gpu != CurrentGpu()) {
    return Refuse(CUBLAS_STATUS_INVALID_VALUE, "a cuBLASLt handle is not on this thread's GPU");
  }
  if (workspace_bytes < algorithm->workspace_bytes || !IsAligned(workspace, 256) ||
      (workspace_bytes > 0 && !IsDeviceMemory(workspace, workspace_bytes))) {
    return Refuse(CUBLAS_STATUS_INVALID_VALUE, "the workspace is not what was promised");
  }
  const std::array<const void*, 4> matrices = {a, b, c, d};
  const std::array<const LtLayout*, 4> layouts = {a_layout, b_layout, c_layout, d_layout};
  for (int i = 0; i < 4; ++i) {
    if (!IsDeviceMemory(matrices[i], layouts[i]->Bytes())) {
      return Refuse(CUBLAS_STATUS_INVALID_VALUE, "a matrix is not within a device allocation");
    }
    if (!IsAligned(matrices[i], algorithm->alignments[i])) {
      return Refuse(CUBLAS_STATUS_NOT_SUPPORTED, "a matrix is less aligned than was promised");
    }
  }
  const float scale = *static_cast<const float*>(alpha);
  return Enqueue(stream, [=] { product.Run(scale, a, b, d); }) == cudaSuccess
             ? CUBLAS_STATUS_SUCCESS
             : CUBLAS_STATUS_EXECUTION_FAILED;
}

}  // namespace emulated
