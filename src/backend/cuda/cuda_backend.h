#pragma once

#include <memory>

#include "src/backend/backend.h"

namespace repartee {

// OK when this build has the CUDA back end and this host has a GPU that it can use. Otherwise the
// status says what is missing.
absl::Status FindCudaDevice();

// A back end on the GPU of this rank, with bf16 or int8 weights. It needs head sizes of 64 or 128,
// and matrices whose inputs are a multiple of 8.
absl::StatusOr<std::unique_ptr<Backend>> NewCudaBackend(const BackendOptions& options);

}  // namespace repartee
