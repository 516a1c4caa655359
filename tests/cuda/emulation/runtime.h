// What the parts of the emulated runtime and its libraries share. All of it is thread-safe.
#pragma once

#include <cuda_runtime.h>

#include <functional>
#include <string_view>

namespace repartee::emulation {

// Explains `error`, and keeps it for cudaGetLastError.
cudaError_t Refuse(cudaError_t error, std::string_view why);

// The calling thread's GPU.
int CurrentGpu();

// Whether the bytes lie within one allocation on the current GPU.
bool IsDeviceMemory(const void* start, size_t bytes);

// While one of these lives, device memory can be touched. At other times AddressSanitizer reports
// it, since host code must not.
class DeviceAccess {
 public:
  DeviceAccess();
  DeviceAccess(const DeviceAccess&) = delete;
  DeviceAccess& operator=(const DeviceAccess&) = delete;
  ~DeviceAccess();
};

// Queues `work` on a stream of the current GPU, or records it when the stream is capturing.
cudaError_t Enqueue(cudaStream_t stream, std::function<void()> work);
// Runs everything that is queued on a GPU.
void FinishGpu(int gpu);
// Fails, and spoils the capture, when the calling thread has begun one.
cudaError_t RefuseIfCapturing(std::string_view action);

}  // namespace repartee::emulation
