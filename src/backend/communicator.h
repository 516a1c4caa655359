#pragma once

#include <cstddef>
#include <span>

#include "absl/status/status.h"

namespace repartee {

// The ranks that share one model. Every rank makes the same calls in the same order, from one
// thread at a time.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  // This rank's number among the ranks on its host, which picks its GPU.
  virtual int local_rank() const = 0;

  // Replaces `values` by their sum over the ranks; every rank gets the same bits. They lie in the
  // memory of the device that this communicator serves.
  virtual absl::Status AllReduce(std::span<float> values) = 0;
  // Copies rank 0's bytes, in host memory, to every rank.
  virtual absl::Status Broadcast(std::span<std::byte> bytes) = 0;
};

// The communicator of a process that runs alone. It has no state and lives for ever.
Communicator& SoleRank();

}  // namespace repartee
