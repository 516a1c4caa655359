#include "src/backend/cpu/attender.h"

#include <algorithm>
#include <cmath>

namespace repartee::cpu {
namespace {

// The rows of a tile share each read of a key. A turn's candidates fill one, if cores allow.
constexpr int kMaxTileRows = 16;
constexpr int kTilesPerThread = 3;

}  // namespace

void Attender::StartStep(const Batch& batch) {
  batch_ = &batch;
  turn_frequencies_.clear();
}

void Attender::ComputeTurns(const std::vector<float>& frequencies) {
  if (frequencies == turn_frequencies_) return;
  turn_frequencies_ = frequencies;
  const int64_t half = std::ssize(frequencies);
  turns_.resize(batch_->rows.size() * 2 * half);
  cores_.pool.ParallelFor(std::ssize(batch_->rows), [&](int64_t row, int) {
    for (int64_t i = 0; i < half; ++i) {
      const float angle = static_cast<float>(batch_->rows[row].position) * frequencies[i];
      turns_[2 * row * half + i] = std::cos(angle);
      turns_[(2 * row + 1) * half + i] = std::sin(angle);
    }
  });
}

void Attender::StoreKv(const Attention& attention, int rows, const CpuActivations& qkv,
                       const KvPages& cache) {
  const Kernels& kernels = cores_.kernels;
  const AttentionShape& shape = attention.shape;
  const int size = shape.head_size;
  const bool rotary = attention.rotary_frequencies != nullptr;
  if (rotary) ComputeTurns(Own(*attention.rotary_frequencies));
  cores_.pool.ParallelFor(rows, [&](int64_t row, int) {
    for (int h = 0; h < shape.query_heads + shape.kv_heads; ++h) {
      float* head = qkv.row(row) + h * size;
      const int kv_head = h - shape.query_heads;
      if (const Vector* norm = kv_head < 0 ? attention.query_norm : attention.key_norm) {
        kernels.rms_norm(head, Own(*norm).data(), size, attention.norm_epsilon, head);
      }
      if (rotary) kernels.rotate(&turns_[row * size], size / 2, head);
      if (kv_head < 0) continue;
      kernels.store_kv(head, head + shape.kv_heads * size, cache.FromHead(kv_head),
                       batch_->rows[row].slot);
    }
  });
  qkv.blocks_are_current = false;
}

int Attender::TileRows(const AttentionShape& shape, int rows) const {
  const int threads = cores_.pool.size();
  int tile_rows = kMaxTileRows;
  for (; tile_rows > 2; tile_rows /= 2) {
    const int64_t tiles = shape.kv_heads * CeilDiv(rows, tile_rows);
    if (tiles % threads == 0 || tiles >= kTilesPerThread * threads) break;
  }
  return tile_rows;
}

int Attender::FindSegments(int first_row, int row_count, std::vector<Segment>& segments) const {
  segments.clear();
  int columns_taken[kMaxTileRows] = {};
  for (const Span& span : batch_->spans) {
    const int first = std::max(span.first_row - first_row, 0);
    const int end = std::min(span.first_row + span.row_count - first_row, row_count);
    int key_count = 0;
    int column = 0;
    for (int r = first; r < end; ++r) {
      const int visible = batch_->rows[first_row + r].position - span.first_position + 1;
      key_count = std::max(key_count, std::min(visible, span.key_count));
      column = std::max(column, columns_taken[r]);
    }
    if (key_count == 0) continue;
    const int begin = span.first_entry % kPageSize;
    segments.push_back({.first_row = first,
                        .end_row = end,
                        .pages = &batch_->pages[span.first_entry / kPageSize],
                        .begin = begin,
                        .end = begin + key_count,
                        .base_position = span.first_position - begin,
                        .column = column});
    std::fill(columns_taken + first, columns_taken + end,
              column + RoundUp(begin + key_count, kPageSize));
  }
  // An odd number of pages keeps the rows from competing for the same sets of the cache.
  return *std::max_element(columns_taken, columns_taken + row_count) | kPageSize;
}

void Attender::Attend(const Attention& attention, int rows, const CpuActivations& qkv,
                      const KvPages& cache, const CpuActivations& out) {
  const AttentionShape& shape = attention.shape;
  const int group = shape.query_heads / shape.kv_heads;
  const int width = group * shape.head_size;
  const bool whole_blocks = width % kBlockSize == 0;
  const int tile_rows = TileRows(shape, rows);
  const int row_tiles = CeilDiv(rows, tile_rows);
  const Vector* bias = attention.distance_bias;
  const int distances = bias == nullptr ? 0 : std::ssize(Own(*bias)) / shape.query_heads;

  cores_.pool.ParallelFor(shape.kv_heads * row_tiles, [&](int64_t task, int worker_index) {
    Worker& worker = workers_[worker_index];
    const int kv_head = task / row_tiles;
    const int first_row = task % row_tiles * tile_rows;
    const int row_count = std::min(tile_rows, rows - first_row);
    const int columns = FindSegments(first_row, row_count, worker.segments);
    AttentionTile tile = {
        .cache = cache.FromHead(kv_head),
        .group = group,
        .rows = &batch_->rows[first_row],
        .row_count = row_count,
        .segments = worker.segments.data(),
        .segment_count = static_cast<int>(worker.segments.size()),
        .columns = columns,
        .queries = qkv.row(first_row) + kv_head * width,
        .query_stride = qkv.columns,
        .query_scale = attention.query_scale,
        .zero_logit = attention.zero_logit,
        .distance_bias = bias == nullptr ? nullptr : &Own(*bias)[kv_head * group * distances],
        .distances = distances,
        .out = out.row(first_row) + kv_head * width,
        .out_stride = out.columns};
    const size_t lines = CeilDiv(tile.scratch_bytes(), kCacheLine);
    if (lines > worker.scratch.size()) worker.scratch.resize(lines);
    tile.scratch = reinterpret_cast<std::byte*>(worker.scratch.data());
    cores_.kernels.attend(tile);
    if (!whole_blocks) return;
    for (int row = first_row; row < first_row + row_count; ++row) {
      out.Quantize(cores_.kernels, row, kv_head * width, width);
    }
  });
  out.blocks_are_current = whole_blocks;
}

}  // namespace repartee::cpu
