#pragma once

#include <functional>
#include <map>

#include "src/backend/cuda/handles.h"

namespace repartee::cuda {

// Everything that the launches of a step depend on, beyond what kernels read from Step.
struct LaunchShape {
  int rows = 0;      // Padded.
  int readouts = 0;  // Padded.
  bool tall_tasks = false;
  bool merges = false;
  int attributes = 0;  // Padded.
  int token_rows = 0;  // Padded.

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the generated comparison.
  auto operator<=>(const LaunchShape&) const = default;
};

// Replays steps as CUDA graphs, which takes the host's launch time out of sampling.
class GraphCache {
 public:
  // Queues the work that `launch` queues on `stream`. The first step of a shape runs directly,
  // which also makes its product plans and NCCL connections; the second is recorded.
  absl::Status Run(const LaunchShape& shape, cudaStream_t stream,
                   const std::function<absl::Status()>& launch);
  // Needed whenever memory that a graph may point to has moved.
  void Clear() { graphs_.clear(); }

 private:
  using Graph = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;
  std::map<LaunchShape, Graph> graphs_;  // Null for a shape seen once.
};

}  // namespace repartee::cuda
