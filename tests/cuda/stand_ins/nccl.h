// Stands in for the part of NCCL that the project uses.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>

namespace repartee::emulation {
struct NcclRank;
}  // namespace repartee::emulation

inline namespace emulated {

using ncclComm_t = repartee::emulation::NcclRank*;

enum ncclResult_t { ncclSuccess, ncclInvalidArgument, ncclInvalidUsage, ncclUnhandledCudaError };
enum ncclDataType_t { ncclFloat32 };
enum ncclRedOp_t { ncclSum };

struct ncclUniqueId {
  int number;
};

const char* ncclGetErrorString(ncclResult_t result);
const char* ncclGetLastError(ncclComm_t communicator);
ncclResult_t ncclGetUniqueId(ncclUniqueId* id);
ncclResult_t ncclCommInitRank(ncclComm_t* communicator, int size, ncclUniqueId id, int rank);
ncclResult_t ncclCommAbort(ncclComm_t communicator);
ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t communicator, cudaStream_t stream);

}  // namespace emulated
