// Ownership of what the CUDA runtime hands out, and its errors as statuses.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <memory>
#include <type_traits>

#include "absl/status/statusor.h"

namespace repartee::cuda {

// `doing` completes "CUDA failed while ...".
absl::Status Check(cudaError_t error, const char* doing);

template <auto kRelease>
struct Releaser {
  template <typename Handle>
  void operator()(Handle handle) const {
    kRelease(handle);
  }
};
template <typename Handle, auto kRelease>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<kRelease>>;

using OwnedStream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;
absl::StatusOr<Event> NewEvent();

enum class Place { kDevice, kPinnedHost };

template <Place kPlace>
class Memory {
 public:
  // Makes room for `bytes`, and returns whether that took a new allocation, whose contents are
  // undefined. Freeing the old one waits for the device.
  absl::StatusOr<bool> Reserve(int64_t bytes);

  template <typename T>
  T* as() const {
    return static_cast<T*>(data_.get());
  }
  int64_t size() const { return size_; }

 private:
  std::conditional_t<kPlace == Place::kDevice, Owned<void*, cudaFree>, Owned<void*, cudaFreeHost>>
      data_;
  int64_t size_ = 0;
};
using DeviceMemory = Memory<Place::kDevice>;
using PinnedMemory = Memory<Place::kPinnedHost>;

// Reserves `bytes` and queues zeros for them.
absl::Status ReserveZeroed(DeviceMemory& memory, int64_t bytes, cudaStream_t stream);

// Copies between the host and the device, after the stream's earlier work, and waits.
absl::Status CopyNow(void* to, const void* from, int64_t bytes, cudaMemcpyKind kind,
                     cudaStream_t stream);

}  // namespace repartee::cuda
