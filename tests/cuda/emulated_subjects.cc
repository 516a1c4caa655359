// The back end on two emulated machines that differ in every way that changes its path.
#include <gtest/gtest.h>

#include "src/backend/cuda/cuda_backend.h"
#include "tests/backend/subject.h"
#include "tests/cuda/emulation/machine.h"

// Locals that outlive their frames would need a second stack for each fibre.
extern "C" const char* __asan_default_options() { return "detect_stack_use_after_return=0"; }

namespace repartee {
namespace {

using emulation::Machine;

// So few multiprocessors that attention is seldom split, and blocks loop over several tasks.
constexpr Machine kSmallSm80 = {.major = 8,
                                .multiprocessors = 1,
                                .shared_bytes_per_multiprocessor = 100 << 10,
                                .lazy_streams = false};
constexpr Machine kSm90 = {};

template <const Machine& kMachine>
absl::Status SwitchTo() {
  emulation::TheMachine() = kMachine;
  emulation::TheMachine().seed = GTEST_FLAG_GET(random_seed);
  return FindCudaDevice();
}

}  // namespace

std::vector<Subject> Subjects() {
  return {{"EmulatedBf16", NewCudaBackend, WeightFormat::kBf16, SwitchTo<kSm90>},
          {"EmulatedInt8", NewCudaBackend, WeightFormat::kInt8, SwitchTo<kSmallSm80>,
           /*loads_slowly=*/true}};
}

}  // namespace repartee
