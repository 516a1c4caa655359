#include "src/backend/cuda/handles.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "src/base/status.h"

namespace repartee::cuda {

absl::Status Check(cudaError_t error, const char* doing) {
  if (error == cudaSuccess) return absl::OkStatus();
  cudaGetLastError();  // Reported here, so it must not be blamed on the next launch.
  return absl::InternalError(
      absl::StrCat("CUDA failed while ", doing, ": ", cudaGetErrorString(error)));
}

absl::StatusOr<Event> NewEvent() {
  cudaEvent_t event = nullptr;
  RETURN_IF_ERROR(
      Check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event"));
  return Event(event);
}

template <Place kPlace>
absl::StatusOr<bool> Memory<kPlace>::Reserve(int64_t bytes) {
  if (bytes <= size_) return false;
  data_.reset();
  size_ = 0;
  void* data = nullptr;
  const cudaError_t error =
      kPlace == Place::kDevice ? cudaMalloc(&data, bytes) : cudaMallocHost(&data, bytes);
  const absl::Status status = Check(error, "allocating memory");
  if (kPlace == Place::kDevice && error == cudaErrorMemoryAllocation) {
    size_t free = 0;
    size_t total = 0;
    cudaMemGetInfo(&free, &total);
    return absl::ResourceExhaustedError(
        absl::StrFormat("too little GPU memory: %.1f MB more is needed, and %.1f MB is free",
                        bytes / 1e6, free / 1e6));
  }
  RETURN_IF_ERROR(status);
  data_.reset(data);
  size_ = bytes;
  return true;
}

template class Memory<Place::kDevice>;
template class Memory<Place::kPinnedHost>;

absl::Status ReserveZeroed(DeviceMemory& memory, int64_t bytes, cudaStream_t stream) {
  RETURN_IF_ERROR(memory.Reserve(bytes).status());
  return Check(cudaMemsetAsync(memory.as<void>(), 0, bytes, stream), "clearing memory");
}

absl::Status CopyNow(void* to, const void* from, int64_t bytes, cudaMemcpyKind kind,
                     cudaStream_t stream) {
  RETURN_IF_ERROR(Check(cudaMemcpyAsync(to, from, bytes, kind, stream), "copying"));
  return Check(cudaStreamSynchronize(stream), "copying");
}

}  // namespace repartee::cuda
