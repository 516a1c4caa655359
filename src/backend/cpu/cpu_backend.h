#pragma once

#include <memory>

#include "src/backend/backend.h"

namespace repartee {

namespace cpu {
struct Kernels;
}

// A back end on this machine's cores, with the best kernels that they can run. A row's result does
// not depend on the rest of its batch, on how its keys are cut into spans, on where its pages lie,
// or on the number of threads.
absl::StatusOr<std::unique_ptr<Backend>> NewCpuBackend(const BackendOptions& options);

// The same with a given one of cpu::SupportedKernels().
std::unique_ptr<Backend> NewCpuBackendWith(const cpu::Kernels& kernels,
                                           const BackendOptions& options);

}  // namespace repartee
