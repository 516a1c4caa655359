#include "src/backend/cuda/graph_cache.h"

#include "src/base/status.h"

namespace repartee::cuda {

absl::Status GraphCache::Run(const LaunchShape& shape, cudaStream_t stream,
                             const std::function<absl::Status()>& launch) {
  const auto [entry, is_new] = graphs_.try_emplace(shape);
  if (is_new) return launch();
  Graph& graph = entry->second;
  if (graph == nullptr) {
    RETURN_IF_ERROR(
        Check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "recording"));
    const absl::Status launched = launch();
    cudaGraph_t recorded = nullptr;
    const absl::Status ended = Check(cudaStreamEndCapture(stream, &recorded), "recording");
    const Owned<cudaGraph_t, cudaGraphDestroy> owner(recorded);
    RETURN_IF_ERROR(launched);
    RETURN_IF_ERROR(ended);
    cudaGraphExec_t ready = nullptr;
    RETURN_IF_ERROR(Check(cudaGraphInstantiate(&ready, recorded, 0), "preparing a graph"));
    graph.reset(ready);
  }
  return Check(cudaGraphLaunch(graph.get(), stream), "replaying a graph");
}

}  // namespace repartee::cuda
