#include "src/backend/communicator.h"

namespace repartee {
namespace {

class SoleRankCommunicator final : public Communicator {
 public:
  int rank() const override { return 0; }
  int size() const override { return 1; }
  int local_rank() const override { return 0; }
  absl::Status AllReduce(std::span<float> /*values*/) override { return absl::OkStatus(); }
  absl::Status Broadcast(std::span<std::byte> /*bytes*/) override { return absl::OkStatus(); }
};

}  // namespace

Communicator& SoleRank() {
  static SoleRankCommunicator communicator;
  return communicator;
}

}  // namespace repartee
