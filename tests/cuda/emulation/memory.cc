// The runtime's allocations and copies. Each allocation is one of the host's, so that
// AddressSanitizer guards its ends and its lifetime.
#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <new>
#include <optional>
#include <vector>

#include "tests/cuda/emulation/machine.h"
#include "tests/cuda/emulation/runtime.h"
#include "tests/cuda/emulation/sanitizer.h"

namespace repartee::emulation {
namespace {

constexpr std::align_val_t kAlignment{256};
// How much of each device allocation is hidden from host code. Hiding all of it would be slow.
constexpr size_t kHiddenBytes = 4096;

enum class Place { kDevice, kPinnedHost };

struct Allocation {
  size_t bytes;
  Place place;
  int gpu;
};

std::mutex mutex;
std::map<const char*, Allocation> allocations;
int device_accesses = 0;

void SetHidden(const char* start, const Allocation& allocation, bool hidden) {
  if (__asan_poison_memory_region == nullptr || allocation.place != Place::kDevice) return;
  (hidden ? __asan_poison_memory_region : __asan_unpoison_memory_region)(
      start, std::min(allocation.bytes, kHiddenBytes));
}

// The allocation that holds all of the bytes.
std::optional<Allocation> Holder(const void* pointer, size_t bytes) {
  const std::lock_guard lock(mutex);
  const auto* start = static_cast<const char*>(pointer);
  auto found = allocations.upper_bound(start);
  if (found == allocations.begin()) return std::nullopt;
  --found;
  if (start + bytes > found->first + found->second.bytes) return std::nullopt;
  return found->second;
}

bool IsIn(Place place, const void* start, size_t bytes) {
  const std::optional<Allocation> holder = Holder(start, bytes);
  return holder && holder->place == place;
}

size_t FreeBytes() {
  const std::lock_guard lock(mutex);
  size_t free = TheMachine().memory_bytes;
  for (const auto& [start, allocation] : allocations) {
    if (allocation.place == Place::kDevice && allocation.gpu == CurrentGpu()) {
      free -= std::min(free, allocation.bytes);
    }
  }
  return free;
}

cudaError_t Allocate(Place place, void** pointer, size_t bytes) {
  if (const cudaError_t error = RefuseIfCapturing("allocating")) return error;
  if (place == Place::kDevice && bytes > FreeBytes()) {
    return Refuse(cudaErrorMemoryAllocation, "out of memory");
  }
  *pointer = operator new(bytes, kAlignment);
  std::memset(*pointer, 0xFF, bytes);  // NaN as float32 or bf16, and -1 as an index.
  const std::lock_guard lock(mutex);
  const auto* start = static_cast<const char*>(*pointer);
  SetHidden(start, allocations[start] = {bytes, place, CurrentGpu()}, device_accesses == 0);
  return cudaSuccess;
}

cudaError_t Release(Place place, void* pointer) {
  if (pointer == nullptr) return cudaSuccess;
  if (const cudaError_t error = RefuseIfCapturing("freeing")) return error;
  const std::optional<Allocation> holder = Holder(pointer, 0);
  if (!holder || holder->place != place) Fault("freeing memory of another kind, or twice");
  FinishGpu(holder->gpu);
  const std::lock_guard lock(mutex);
  allocations.erase(static_cast<const char*>(pointer));
  operator delete(pointer, kAlignment);
  return cudaSuccess;
}

// Pageable memory is staged before the call returns, and cannot be part of a graph.
cudaError_t CopyPageable(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                         cudaStream_t stream) {
  if (const cudaError_t error = RefuseIfCapturing("copying pageable memory")) return error;
  if (kind == cudaMemcpyHostToDevice) {
    const auto* start = static_cast<const char*>(from);
    return Enqueue(stream, [to, staged = std::vector(start, start + bytes)] {
      std::memcpy(to, staged.data(), staged.size());
    });
  }
  if (const cudaError_t error = Enqueue(stream, [=] { std::memcpy(to, from, bytes); })) {
    return error;
  }
  return cudaStreamSynchronize(stream);
}

}  // namespace

bool IsDeviceMemory(const void* start, size_t bytes) {
  const std::optional<Allocation> holder = Holder(start, bytes);
  return holder && holder->place == Place::kDevice && holder->gpu == CurrentGpu();
}

DeviceAccess::DeviceAccess() {
  const std::lock_guard lock(mutex);
  if (device_accesses++ > 0) return;
  for (const auto& [start, allocation] : allocations) SetHidden(start, allocation, false);
}

DeviceAccess::~DeviceAccess() {
  const std::lock_guard lock(mutex);
  if (--device_accesses > 0) return;
  for (const auto& [start, allocation] : allocations) SetHidden(start, allocation, true);
}

}  // namespace repartee::emulation

inline namespace emulated {

using namespace repartee::emulation;

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return Allocate(Place::kDevice, pointer, bytes);
}
cudaError_t cudaMallocHost(void** pointer, size_t bytes) {
  return Allocate(Place::kPinnedHost, pointer, bytes);
}
cudaError_t cudaFree(void* pointer) { return Release(Place::kDevice, pointer); }
cudaError_t cudaFreeHost(void* pointer) { return Release(Place::kPinnedHost, pointer); }

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = FreeBytes();
  *total = TheMachine().memory_bytes;
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  if (bytes == 0) return cudaSuccess;
  if (!IsDeviceMemory(to, bytes)) {
    return Refuse(cudaErrorInvalidValue, "setting bytes outside a device allocation");
  }
  return Enqueue(stream, [=] { std::memset(to, value, bytes); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (bytes == 0) return cudaSuccess;
  const auto is_right = [&](const void* start, bool on_host) {
    return on_host ? !IsIn(Place::kDevice, start, 1) : IsDeviceMemory(start, bytes);
  };
  if (!is_right(to, kind == cudaMemcpyDeviceToHost) ||
      !is_right(from, kind == cudaMemcpyHostToDevice)) {
    return Refuse(cudaErrorInvalidValue, "a copy has the wrong direction or leaves its allocation");
  }
  if (kind != cudaMemcpyDeviceToDevice &&
      !IsIn(Place::kPinnedHost, kind == cudaMemcpyHostToDevice ? from : to, 1)) {
    return CopyPageable(to, from, bytes, kind, stream);
  }
  return Enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}

}  // namespace emulated
