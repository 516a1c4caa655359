// logit_error MODEL REFERENCE [RANKS] prints the largest difference between a model's float32
// logits on the CPU and those in a reference file. The Python tests run it.
#include <cstdio>

#include "absl/strings/numbers.h"
#include "src/backend/cpu/cpu_backend.h"
#include "src/base/status.h"
#include "tests/model/reference_logits.h"
#include "tests/model/thread_ranks.h"

int main(int argc, char** argv) {
  using namespace repartee;
  int count = 1;
  if (argc < 3 || (argc > 3 && !absl::SimpleAtoi(argv[3], &count))) {
    std::fputs("usage: logit_error MODEL REFERENCE [RANKS]\n", stderr);
    return 2;
  }
  const absl::Status status = RunOnThreadRanks(count, [&](Communicator& ranks) -> absl::Status {
    ASSIGN_OR_RETURN(const std::unique_ptr<Backend> backend,
                     NewCpuBackend({.weights = WeightFormat::kF32, .threads = 1, .ranks = &ranks}));
    ASSIGN_OR_RETURN(const float error, LogitError(argv[1], argv[2], *backend, ranks));
    if (ranks.rank() == 0) std::printf("%g\n", error);
    return absl::OkStatus();
  });
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
