// The runtime's streams, events and graphs. A stream's work runs on the host thread that waits.
#include <algorithm>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "tests/cuda/emulation/machine.h"
#include "tests/cuda/emulation/runtime.h"

namespace repartee::emulation {
namespace {

using Work = std::function<void()>;

class Queue {
 public:
  static constexpr int64_t kEverything = INT64_MAX;

  void Add(Work work) {
    const std::lock_guard lock(mutex_);
    waiting_.push_back(std::move(work));
  }

  // How much has been added so far.
  int64_t Mark() {
    const std::lock_guard lock(mutex_);
    return done_ + std::ssize(waiting_);
  }

  void RunUpTo(int64_t mark) {
    const std::lock_guard lock(mutex_);
    if (waiting_.empty()) return;
    const DeviceAccess access;
    for (; done_ < mark && !waiting_.empty(); ++done_, waiting_.pop_front()) waiting_.front()();
  }

 private:
  std::mutex mutex_;
  std::deque<Work> waiting_;
  int64_t done_ = 0;
};

}  // namespace

struct EmulatedGraph {
  std::vector<Work> nodes;
  bool spoiled = false;
};

struct EmulatedExecutableGraph {
  std::shared_ptr<const std::vector<Work>> nodes;  // A launch may outlive the handle.
};

struct EmulatedStream {
  int gpu = CurrentGpu();
  std::shared_ptr<Queue> queue = std::make_shared<Queue>();
  std::unique_ptr<EmulatedGraph> capture;
};

struct EmulatedEvent {
  int gpu = CurrentGpu();
  std::shared_ptr<Queue> queue;  // Null until it is recorded.
  int64_t mark = 0;
};

namespace {

std::mutex streams_mutex;
std::vector<EmulatedStream*> streams;
thread_local EmulatedStream* capturing = nullptr;

cudaError_t CheckStream(cudaStream_t stream) {
  const std::lock_guard lock(streams_mutex);
  if (std::ranges::count(streams, stream) == 0) {
    return Refuse(cudaErrorInvalidResourceHandle, "a stream is destroyed, or is the default one");
  }
  return cudaSuccess;
}

}  // namespace

cudaError_t Enqueue(cudaStream_t stream, Work work) {
  if (const cudaError_t error = CheckStream(stream)) return error;
  if (stream->gpu != CurrentGpu()) {
    return Refuse(cudaErrorInvalidResourceHandle, "a stream is not on this thread's GPU");
  }
  if (stream->capture != nullptr) {
    stream->capture->nodes.push_back(std::move(work));
    return cudaSuccess;
  }
  stream->queue->Add(std::move(work));
  if (!TheMachine().lazy_streams) stream->queue->RunUpTo(Queue::kEverything);
  return cudaSuccess;
}

void FinishGpu(int gpu) {
  std::vector<std::shared_ptr<Queue>> queues;
  {
    const std::lock_guard lock(streams_mutex);
    for (const EmulatedStream* stream : streams) {
      if (stream->gpu == gpu) queues.push_back(stream->queue);
    }
  }
  for (const auto& queue : queues) queue->RunUpTo(Queue::kEverything);
}

cudaError_t RefuseIfCapturing(std::string_view action) {
  if (capturing == nullptr) return cudaSuccess;
  capturing->capture->spoiled = true;
  return Refuse(cudaErrorStreamCaptureUnsupported, std::string(action) + " during a capture");
}

}  // namespace repartee::emulation

inline namespace emulated {

using namespace repartee::emulation;

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  const std::lock_guard lock(streams_mutex);
  *stream = streams.emplace_back(new EmulatedStream);
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (const cudaError_t error = CheckStream(stream)) return error;
  if (const cudaError_t error = RefuseIfCapturing("waiting for a stream")) return error;
  stream->queue->RunUpTo(Queue::kEverything);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  if (const cudaError_t error = cudaStreamSynchronize(stream)) return error;
  const std::lock_guard lock(streams_mutex);
  std::erase(streams, stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new EmulatedEvent;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (const cudaError_t error = CheckStream(stream)) return error;
  if (stream->capture != nullptr) Fault("events within a graph are not emulated");
  if (event->gpu != stream->gpu) {
    return Refuse(cudaErrorInvalidResourceHandle, "an event is not on its stream's GPU");
  }
  event->queue = stream->queue;
  event->mark = stream->queue->Mark();
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  if (const cudaError_t error = RefuseIfCapturing("waiting for an event")) return error;
  if (event->queue != nullptr) event->queue->RunUpTo(event->mark);
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  if (const cudaError_t error = CheckStream(stream)) return error;
  if (const cudaError_t error = RefuseIfCapturing("beginning a capture")) return error;
  stream->capture = std::make_unique<EmulatedGraph>();
  capturing = stream;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = nullptr;
  if (capturing != stream) return Refuse(cudaErrorIllegalState, "this thread began no capture");
  capturing = nullptr;
  std::unique_ptr<EmulatedGraph> captured = std::move(stream->capture);
  if (captured->spoiled) return Refuse(cudaErrorStreamCaptureInvalidated, "a capture is spoiled");
  *graph = captured.release();
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  *executable = new EmulatedExecutableGraph{std::make_shared<std::vector<Work>>(graph->nodes)};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  if (const cudaError_t error = RefuseIfCapturing("launching a graph")) return error;
  return Enqueue(stream, [nodes = executable->nodes] {
    for (const Work& node : *nodes) node();
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}

}  // namespace emulated
