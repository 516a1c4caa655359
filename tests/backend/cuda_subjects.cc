#include "src/backend/cuda/cuda_backend.h"
#include "tests/backend/subject.h"

namespace repartee {

std::vector<Subject> Subjects() {
  return {{"CudaBf16", NewCudaBackend, WeightFormat::kBf16, FindCudaDevice},
          {"CudaInt8", NewCudaBackend, WeightFormat::kInt8, FindCudaDevice}};
}

}  // namespace repartee
