// Loading matrices and multiplying by them, on all cores.
#pragma once

#include <memory>

#include "src/backend/cpu/resources.h"

namespace repartee::cpu {

absl::StatusOr<std::unique_ptr<CpuMatrix>> PackMatrix(Cores& cores, const MatrixSource& source,
                                                      Encoding encoding, WeightArena& arena);

// Writes in * matrix^T + bias to the columns of `out` from `first_column` on.
void Multiply(Cores& cores, int rows, const CpuActivations& in, const CpuMatrix& matrix,
              const CpuActivations& out, int first_column);

void MultiplyGated(Cores& cores, int rows, const CpuActivations& in, const CpuMatrix& matrix,
                   GateActivation activation, const CpuActivations& out);

}  // namespace repartee::cpu
