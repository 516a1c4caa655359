#include "src/backend/cpu/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/cpu/packed_matrix.h"
#include "src/base/status.h"

namespace repartee::cpu {
namespace {

constexpr int64_t kArenaBytes = int64_t{256} << 20;

absl::StatusOr<Memory> Map(int64_t bytes, int flags, int advice) {
  bytes = std::max<int64_t>(bytes, 1);
  void* start =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  if (start == MAP_FAILED) {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot reserve ", bytes, " bytes of memory"));
  }
  madvise(start, bytes, advice);  // Only a hint, so failure does not matter.
  return Memory(static_cast<std::byte*>(start), [bytes](std::byte* data) { munmap(data, bytes); });
}

}  // namespace

absl::StatusOr<Memory> ReserveMemory(int64_t bytes) {
  return Map(bytes, MAP_NORESERVE, MADV_NOHUGEPAGE);
}

absl::StatusOr<Memory> WeightArena::Allocate(int64_t bytes) {
  bytes = RoundUp(bytes, kCacheLine);
  if (bytes > rest_bytes_) {
    const int64_t reserved = std::max(bytes, kArenaBytes);
    ASSIGN_OR_RETURN(rest_, Map(reserved, 0, MADV_HUGEPAGE));
    rest_bytes_ = reserved;
  }
  const Memory piece = rest_;
  rest_ = Memory(piece, piece.get() + bytes);
  rest_bytes_ -= bytes;
  return piece;
}

absl::StatusOr<int64_t> PageSlab::AddLayer(int64_t bytes) {
  // An odd number of 4 KiB spreads a layer's pages over the sets of the processor's caches.
  constexpr int64_t kUnit = 4096;
  const int64_t stride = RoundUp(page_bytes_ + bytes, kUnit) | kUnit;
  ASSIGN_OR_RETURN(memory_, Map(stride * pages_, MAP_NORESERVE, MADV_HUGEPAGE));
  page_stride_ = stride;
  return std::exchange(page_bytes_, page_bytes_ + bytes);
}

}  // namespace repartee::cpu
