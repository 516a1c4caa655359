#include "src/backend/cuda/nccl_communicator.h"

#include "absl/strings/str_cat.h"
#include "src/backend/cuda/vendor_libraries.h"
#include "src/base/status.h"

namespace repartee::cuda {
namespace {

class NcclCommunicator final : public Communicator {
 public:
  NcclCommunicator(const Nccl& api, Communicator& host, cudaStream_t stream)
      : api_(api), host_(host), stream_(stream) {}
  // Unlike ncclCommDestroy, this does not wait for ranks that may have died.
  ~NcclCommunicator() override {
    if (ranks_ != nullptr) api_.ncclCommAbort(ranks_);
  }

  absl::Status Connect() {
    ncclUniqueId id = {};
    if (rank() == 0) RETURN_IF_ERROR(Check(api_.ncclGetUniqueId(&id)));
    RETURN_IF_ERROR(Broadcast(std::as_writable_bytes(std::span(&id, 1))));
    return Check(api_.ncclCommInitRank(&ranks_, size(), id, rank()));
  }

  int rank() const override { return host_.rank(); }
  int size() const override { return host_.size(); }
  int local_rank() const override { return host_.local_rank(); }

  absl::Status AllReduce(std::span<float> values) override {
    return Check(api_.ncclAllReduce(values.data(), values.data(), values.size(), ncclFloat32,
                                    ncclSum, ranks_, stream_));
  }
  absl::Status Broadcast(std::span<std::byte> bytes) override { return host_.Broadcast(bytes); }

 private:
  absl::Status Check(ncclResult_t result) const {
    if (result == ncclSuccess) return absl::OkStatus();
    return absl::UnavailableError(absl::StrCat("NCCL failed: ", api_.ncclGetErrorString(result),
                                               ": ", api_.ncclGetLastError(ranks_)));
  }

  const Nccl api_;
  Communicator& host_;
  cudaStream_t stream_;
  ncclComm_t ranks_ = nullptr;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Communicator>> NewNcclCommunicator(Communicator& host,
                                                                  cudaStream_t stream) {
  ASSIGN_OR_RETURN(const Nccl api, LoadNccl());
  auto communicator = std::make_unique<NcclCommunicator>(api, host, stream);
  RETURN_IF_ERROR(communicator->Connect());
  return communicator;
}

}  // namespace repartee::cuda
