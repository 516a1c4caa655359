#include "src/backend/cuda/device.h"

#include "absl/strings/str_cat.h"
#include "src/backend/cuda/cuda_backend.h"
#include "src/backend/cuda/vendor_libraries.h"
#include "src/base/status.h"

namespace repartee::cuda {
namespace {

// Ranks beyond the number of GPUs wrap around. NCCL refuses that unless it is told otherwise.
absl::StatusOr<Device> DescribeDevice(int local_rank) {
  int count = 0;
  if (const cudaError_t error = cudaGetDeviceCount(&count); error != cudaSuccess || count == 0) {
    cudaGetLastError();
    return absl::FailedPreconditionError(absl::StrCat(
        "no usable GPU: ", cudaGetErrorString(error == cudaSuccess ? cudaErrorNoDevice : error)));
  }
  Device device;
  device.index = local_rank % count;
  cudaDeviceProp properties = {};
  RETURN_IF_ERROR(Check(cudaGetDeviceProperties(&properties, device.index), "querying the GPU"));
  device.description =
      absl::StrCat(properties.name, " (sm_", properties.major, properties.minor, ")");
  if (properties.major < 8) {
    return absl::FailedPreconditionError(
        absl::StrCat("no usable GPU: ", device.description, " is older than sm_80"));
  }
  device.stream.multiprocessors = properties.multiProcessorCount;
  device.stream.shared_bytes_per_multiprocessor =
      static_cast<int>(properties.sharedMemPerMultiprocessor);
  device.stream.overlaps_launches = properties.major >= 9;
  return device;
}

}  // namespace

absl::StatusOr<Device> OpenDevice(int local_rank) {
  ASSIGN_OR_RETURN(Device device, DescribeDevice(local_rank));
  RETURN_IF_ERROR(device.Select());
  RETURN_IF_ERROR(Check(cudaStreamCreateWithFlags(&device.stream.handle, cudaStreamNonBlocking),
                        "creating a stream"));
  device.owner.reset(device.stream.handle);
  return device;
}

}  // namespace repartee::cuda

namespace repartee {

absl::Status FindCudaDevice() {
  RETURN_IF_ERROR(cuda::DescribeDevice(0).status());
  return cuda::LoadCublasLt().status();
}

}  // namespace repartee
