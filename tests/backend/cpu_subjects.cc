#include "src/backend/cpu/cpu_backend.h"
#include "tests/backend/subject.h"

namespace repartee {

std::vector<Subject> Subjects() {
  return {{"CpuF32", NewCpuBackend, WeightFormat::kF32},
          {"CpuBf16", NewCpuBackend, WeightFormat::kBf16},
          {.name = "CpuInt8",
           .create = NewCpuBackend,
           .weights = WeightFormat::kInt8,
           .int8_rows = true}};
}

}  // namespace repartee
