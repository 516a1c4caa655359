// The runtime's errors, devices and kernel launches.
#include <map>
#include <mutex>
#include <utility>

#include "tests/cuda/emulation/machine.h"
#include "tests/cuda/emulation/runtime.h"

namespace repartee::emulation {
namespace {

constexpr size_t kDefaultSharedBytes = 48 << 10;
constexpr size_t kReservedSharedBytes = 1 << 10;

thread_local cudaError_t last_error = cudaSuccess;
thread_local int current_gpu = 0;

std::mutex limits_mutex;
std::map<std::pair<int, const void*>, size_t> shared_limits;  // By GPU and kernel.

size_t MostSharedBytes() {
  return TheMachine().shared_bytes_per_multiprocessor - kReservedSharedBytes;
}

size_t SharedLimitOf(const void* kernel) {
  const std::lock_guard lock(limits_mutex);
  return shared_limits.try_emplace({current_gpu, kernel}, kDefaultSharedBytes).first->second;
}

cudaError_t FindGpu(int gpu) {
  if (!TheMachine().has_driver) return last_error = cudaErrorInsufficientDriver;
  if (TheMachine().gpus == 0) return last_error = cudaErrorNoDevice;
  if (gpu < 0 || gpu >= TheMachine().gpus) return Refuse(cudaErrorInvalidDevice, "no such GPU");
  return cudaSuccess;
}

bool Fits(const Dim3& size, const Dim3& most) {
  return size.volume() > 0 && size.x <= most.x && size.y <= most.y && size.z <= most.z;
}

}  // namespace

cudaError_t Refuse(cudaError_t error, std::string_view why) {
  Explain(why);
  return last_error = error;
}

int CurrentGpu() { return current_gpu; }

cudaError_t SetSharedLimit(const void* kernel, int bytes) {
  if (static_cast<size_t>(bytes) > MostSharedBytes()) {
    return Refuse(cudaErrorInvalidValue, "more shared memory than a block can have");
  }
  const std::lock_guard lock(limits_mutex);
  shared_limits[{current_gpu, kernel}] = bytes;
  return cudaSuccess;
}

cudaError_t QueueKernel(const cudaLaunchConfig_t& config, const void* kernel,
                        std::initializer_list<const void*> pointers, std::function<void()> body) {
  if (!Fits(config.gridDim, {0x7FFFFFFF, 65535, 65535}) ||
      !Fits(config.blockDim, {1024, 1024, 64}) || config.blockDim.volume() > 1024) {
    return Refuse(cudaErrorInvalidConfiguration, "a grid or a block is empty or too large");
  }
  if (config.dynamicSmemBytes > SharedLimitOf(kernel)) {
    return Refuse(cudaErrorInvalidValue, "more shared memory than the kernel has been allowed");
  }
  for (const void* pointer : pointers) {
    if (pointer != nullptr && !IsDeviceMemory(pointer, 0)) {
      return Refuse(cudaErrorIllegalAddress, "a kernel's argument is not this GPU's memory");
    }
  }
  KernelLaunch launch{config.gridDim, config.blockDim, config.dynamicSmemBytes, false,
                      std::move(body)};
  for (const cudaLaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    launch.overlaps_earlier_kernel |= attribute.val.programmaticStreamSerializationAllowed != 0;
  }
  if (launch.overlaps_earlier_kernel && TheMachine().major < 9) {
    return Refuse(cudaErrorInvalidValue, "only sm_90 and later can start a kernel early");
  }
  return Enqueue(config.stream, [launch = std::move(launch)] { RunKernel(launch); });
}

}  // namespace repartee::emulation

inline namespace emulated {

using namespace repartee::emulation;

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

const char* cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaSuccess:
      return "no error";
    case cudaErrorMemoryAllocation:
      return "out of memory";
    case cudaErrorInsufficientDriver:
      return "the driver is missing or too old";
    case cudaErrorNoDevice:
      return "the host has no GPU";
    default:
      return "the emulation refused the call, and has printed why";
  }
}

cudaError_t cudaGetDeviceCount(int* count) {
  const cudaError_t error = FindGpu(0);
  if (error == cudaSuccess) *count = TheMachine().gpus;
  return error;
}

cudaError_t cudaSetDevice(int device) {
  const cudaError_t error = FindGpu(device);
  if (error == cudaSuccess) current_gpu = device;
  return error;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  const Machine& machine = TheMachine();
  *properties = {.name = "Emulated GPU",
                 .major = machine.major,
                 .minor = 0,
                 .multiProcessorCount = machine.multiprocessors,
                 .sharedMemPerMultiprocessor = machine.shared_bytes_per_multiprocessor};
  return FindGpu(device);
}

}  // namespace emulated
