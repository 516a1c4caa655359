#include "src/backend/cpu/cpu_backend.h"
#include "tests/backend/subject.h"

namespace repartee {

std::vector<Subject> Subjects() {
  return {{"CpuF32", NewCpuBackend, WeightFormat::kF32},
          {"CpuInt8", NewCpuBackend, WeightFormat::kInt8}};
}

}  // namespace repartee
