#include "tests/cuda/primitives.cuh"

namespace repartee::primitives {

const char* RunOnGpu(const Inputs* inputs, Outputs* outputs) { return Run(inputs, outputs); }

}  // namespace repartee::primitives
