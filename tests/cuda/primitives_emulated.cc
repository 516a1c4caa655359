#include "tests/cuda/primitives.cuh"

namespace repartee::primitives {

const char* RunEmulated(const Inputs* inputs, Outputs* outputs) { return Run(inputs, outputs); }

}  // namespace repartee::primitives
