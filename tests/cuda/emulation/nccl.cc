// NCCL between threads of one process, each with a GPU of its own.
#include <nccl.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "tests/cuda/emulation/machine.h"
#include "tests/cuda/emulation/runtime.h"

namespace repartee::emulation {
namespace {

// A rank that never comes would otherwise hang the test.
constexpr std::chrono::seconds kPatience{120};

class Group {
 public:
  explicit Group(int size) : values_(size) {}

  // Waits for every rank, and returns whether they and their GPUs are all different.
  bool Join(int rank, int gpu) {
    std::unique_lock lock(mutex_);
    ranks_.insert(rank);
    gpus_.insert(gpu);
    Meet(lock, [] {});
    return ranks_.size() == values_.size() && gpus_.size() == values_.size();
  }

  void AllReduce(int rank, const float* from, float* to, size_t count) {
    std::unique_lock lock(mutex_);
    values_[rank] = {from, count};
    Meet(lock, [&] {
      sum_.assign(count, 0);
      for (const std::span<const float> values : values_) {
        if (values.size() != count) Fault("the ranks of an all-reduce give different counts");
        std::ranges::transform(sum_, values, sum_.begin(), std::plus());
      }
    });
    std::ranges::copy(sum_, to);
  }

 private:
  // The last rank to arrive calls `finish`, and then all go on.
  template <typename Finish>
  void Meet(std::unique_lock<std::mutex>& lock, Finish finish) {
    const size_t everyone = (arrivals_ / values_.size() + 1) * values_.size();
    if (++arrivals_ == everyone) {
      finish();
      met_.notify_all();
    } else if (!met_.wait_for(lock, kPatience, [&] { return arrivals_ >= everyone; })) {
      Fault("a rank never joined a collective call");
    }
  }

  std::mutex mutex_;
  std::condition_variable met_;
  size_t arrivals_ = 0;
  std::set<int> ranks_;
  std::set<int> gpus_;
  std::vector<std::span<const float>> values_;  // By rank.
  std::vector<float> sum_;
};

std::mutex groups_mutex;
std::map<int, std::shared_ptr<Group>> groups;  // By id; null until a rank joins.

ncclResult_t Refuse(ncclResult_t result, std::string_view why) {
  Explain(why);
  return result;
}

}  // namespace

struct NcclRank {
  std::shared_ptr<Group> group;
  int rank;
};

}  // namespace repartee::emulation

inline namespace emulated {

using namespace repartee::emulation;

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclSuccess ? "no error" : cudaGetErrorString(cudaErrorInvalidValue);
}
const char* ncclGetLastError(ncclComm_t /*communicator*/) { return ""; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  const std::lock_guard lock(groups_mutex);
  id->number = static_cast<int>(groups.size()) + 1;
  groups[id->number] = nullptr;
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* communicator, int size, ncclUniqueId id, int rank) {
  std::shared_ptr<Group> group;
  {
    const std::lock_guard lock(groups_mutex);
    if (rank < 0 || rank >= size || !groups.contains(id.number)) {
      return Refuse(ncclInvalidArgument, "a rank is out of range, or its id is not NCCL's");
    }
    if (groups[id.number] == nullptr) groups[id.number] = std::make_shared<Group>(size);
    group = groups[id.number];
  }
  if (!group->Join(rank, CurrentGpu())) {
    return Refuse(ncclInvalidUsage, "two ranks have the same number or the same GPU");
  }
  *communicator = new NcclRank{group, rank};
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t communicator) {
  delete communicator;
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t /*type*/,
                           ncclRedOp_t /*operation*/, ncclComm_t communicator,
                           cudaStream_t stream) {
  if (!IsDeviceMemory(from, count * sizeof(float)) || !IsDeviceMemory(to, count * sizeof(float))) {
    return Refuse(ncclInvalidArgument, "an all-reduce is not within a device allocation");
  }
  const cudaError_t error = Enqueue(stream, [=, own = *communicator] {
    own.group->AllReduce(own.rank, static_cast<const float*>(from), static_cast<float*>(to), count);
  });
  return error == cudaSuccess ? ncclSuccess : ncclUnhandledCudaError;
}

}  // namespace emulated
