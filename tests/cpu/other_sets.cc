// Runs the operation suite on the kernels that this machine can run but would not choose.
#include "kernels/cpu/kernels.h"
#include "src/backend/cpu/cpu_backend.h"
#include "tests/backend/subject.h"

namespace repartee {
namespace {

// The kernels are counted from the portable ones, which are 0.
template <size_t kLevel>
absl::Status FindLevel() {
  if (kLevel + 1 < cpu::SupportedKernels().size()) return absl::OkStatus();
  return absl::UnavailableError("this machine chooses these kernels, or cannot run them");
}

template <size_t kLevel>
absl::StatusOr<std::unique_ptr<Backend>> NewAtLevel(const BackendOptions& options) {
  return NewCpuBackendWith(*cpu::SupportedKernels().rbegin()[kLevel], options);
}

}  // namespace

std::vector<Subject> Subjects() {
  std::vector<Subject> subjects = {
      {"PortableF32", NewAtLevel<0>, WeightFormat::kF32, FindLevel<0>},
      {"PortableInt8", NewAtLevel<0>, WeightFormat::kInt8, FindLevel<0>, /*int8_rows=*/true}};
  if (FindLevel<1>().ok()) {
    subjects.push_back({"Avx2F32", NewAtLevel<1>, WeightFormat::kF32});
    subjects.push_back({"Avx2Int8", NewAtLevel<1>, WeightFormat::kInt8, FindLevel<1>, true});
  }
  return subjects;
}

}  // namespace repartee
