#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"

namespace repartee::cpu {

// Zeroed bytes that start on a cache line.
using Memory = std::shared_ptr<std::byte>;

// Reserves memory that takes no room until it is used, and then only page by page.
absl::StatusOr<Memory> ReserveMemory(int64_t bytes);

// Hands out memory that will be filled at once and read as a stream. It lies side by side on huge
// pages, where the system allows them, so that reading it seldom misses the TLB.
class WeightArena {
 public:
  absl::StatusOr<Memory> Allocate(int64_t bytes);

 private:
  Memory rest_;  // The unused end of the latest reservation.
  int64_t rest_bytes_ = 0;
};

}  // namespace repartee::cpu
