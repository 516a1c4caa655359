#pragma once

#include <vector>

#include "src/backend/cpu/resources.h"

namespace repartee::cpu {

// Runs Backend::StoreKv and Backend::Attend on all cores. Its working memory grows to fit the
// largest step so far, and is then reused.
class Attender {
 public:
  explicit Attender(Cores& cores) : cores_(cores), workers_(cores.pool.size()) {}

  // `batch` must last until the step's operations are done.
  void StartStep(const Batch& batch);
  // These work on its first `rows` rows.
  void StoreKv(const Attention& attention, int rows, const CpuActivations& qkv,
               const KvPages& cache);
  void Attend(const Attention& attention, int rows, const CpuActivations& qkv, const KvPages& cache,
              const CpuActivations& out);

 private:
  struct alignas(kCacheLine) Line {
    std::byte bytes[kCacheLine];
  };
  struct alignas(kCacheLine) Worker {
    std::vector<Segment> segments;
    std::vector<Line> scratch;
  };

  void ComputeTurns(const std::vector<float>& frequencies);
  int TileRows(const AttentionShape& shape, int rows) const;
  // Lists what a tile's rows read, and returns the scratch columns that it takes.
  int FindSegments(int first_row, int row_count, std::vector<Segment>& segments) const;

  Cores& cores_;
  const Batch* batch_ = nullptr;
  std::vector<Worker> workers_;
  // Each row's cosines and sines, which every layer with these frequencies shares.
  std::vector<float> turn_frequencies_;
  std::vector<float> turns_;
};

}  // namespace repartee::cpu
