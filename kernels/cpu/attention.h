// The key-value cache's layout, and the arguments of the attention kernels.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/common/step.h"
#include "kernels/cpu/packed_matrix.h"

namespace repartee::cpu {

static_assert(kPageSize == kPanelWidth, "A page of keys is multiplied as one panel.");
inline constexpr int kMaxHeadSize = 4096;

// A view of one layer's pages, in float32, or in int16 with a scale for each key and each value.
// A word is 32 bits: one float32, or two neighbouring int16 along the axis that is summed over.
struct KvPages {
  // Starts each head of each page. There follow the keys, [channel words][kPageSize], and the
  // values, [channels / kPanelWidth][key words][kPanelWidth].
  struct Header {
    float key_scales[kPageSize];
    float value_scales[kPageSize];
  };

  bool int16 = false;
  int head_size = 0;
  std::byte* data = nullptr;  // Page 0's heads, one after another. Aligned to kCacheLine.
  int64_t page_stride = 0;    // In bytes; a multiple of kCacheLine.

  int element_bytes() const { return int16 ? 2 : 4; }
  int padded_head_size() const { return RoundUp(head_size, kPanelWidth); }
  int64_t head_bytes() const {
    return sizeof(Header) + (head_size + padded_head_size()) * kPageSize * element_bytes();
  }
  // The same pages, with `head` as their first.
  KvPages FromHead(int head) const {
    return {int16, head_size, data + head * head_bytes(), page_stride};
  }

  // These are of the first head.
  Header* header(int64_t page) const {
    return reinterpret_cast<Header*>(data + page * page_stride);
  }
  template <typename Element>
  Element* keys(int64_t page) const {
    return reinterpret_cast<Element*>(header(page) + 1);
  }
  template <typename Element>
  Element* values(int64_t page) const {
    return keys<Element>(page) + head_size * kPageSize;
  }
};

// The part of a span that a tile's rows read.
struct Segment {
  int first_row;  // Counted from the tile's first.
  int end_row;
  const int32_t* pages;
  // Its keys are places begin to end of those pages, and `begin` is in the first of them.
  int begin;
  int end;
  int base_position;  // Place i has position base_position + i.
  int column;         // Of place 0 in the scratch rows. A row's segments do not overlap there.

  int page_count() const { return CeilDiv(end, kPageSize); }
};

// Consecutive rows' attention, for the query heads of one key head. A query is one head of one
// row: query q is head q % group of row q / group.
struct AttentionTile {
  KvPages cache;  // From the key head on.
  int group;
  const Row* rows;
  int row_count;
  const Segment* segments;  // Those of a row come in order of position.
  int segment_count;
  int columns;  // Of the scratch rows; a multiple of kPageSize.

  const float* queries;  // [row_count][group * head_size], with rows query_stride apart.
  int64_t query_stride;
  float query_scale;
  bool zero_logit;
  const float* distance_bias;  // [group][distances], or null.
  int distances;
  float* out;  // Shaped as `queries`.
  int64_t out_stride;
  std::byte* scratch;  // scratch_bytes(), aligned to kCacheLine.

  int query_count() const { return row_count * group; }
  int64_t scratch_bytes() const {
    return query_count() * (2 * (int64_t{columns} + cache.padded_head_size()) + 1) * sizeof(float);
  }
};

}  // namespace repartee::cpu
