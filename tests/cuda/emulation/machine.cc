#include "tests/cuda/emulation/machine.h"

#include <cstdio>
#include <cstdlib>

namespace repartee::emulation {

Machine& TheMachine() {
  static Machine machine;
  return machine;
}

void Fault(std::string_view what) {
  Explain(what);
  std::abort();
}

void Explain(std::string_view why) {
  std::fprintf(stderr, "emulated CUDA: %.*s\n", static_cast<int>(why.size()), why.data());
}

}  // namespace repartee::emulation
