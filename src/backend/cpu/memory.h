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

// The pages of several layers, with each page's layers side by side. Pages come into use from the
// first on, so the part in use is dense, and huge pages waste at most one on all layers together.
class PageSlab {
 public:
  explicit PageSlab(int pages) : pages_(pages) {}

  // Adds `bytes` to every page, and returns where they start in it. What the pages held is lost.
  absl::StatusOr<int64_t> AddLayer(int64_t bytes);

  int pages() const { return pages_; }
  std::byte* data() const { return memory_.get(); }
  int64_t page_stride() const { return page_stride_; }

 private:
  int pages_;
  int64_t page_bytes_ = 0;
  int64_t page_stride_ = 0;
  Memory memory_;
};

}  // namespace repartee::cpu
