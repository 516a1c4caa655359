#include "src/backend/cuda/attention_plan.h"

#include <algorithm>
#include <numeric>

namespace repartee::cuda {
namespace {

// Below this, writing and merging a partial result costs more than reading the keys.
constexpr int kShortestPiece = 4 * kPageSize;

// Cuts spans by rows, and drops the keys that lie after all of a band's rows.
std::vector<Span> CutIntoBands(const Batch& batch) {
  std::vector<Span> bands;
  bands.reserve(batch.spans.size());
  for (const Span& span : batch.spans) {
    for (int done = 0; done < span.row_count; done += kTallTaskRows) {
      Span band = span;
      band.first_row += done;
      band.row_count = std::min(kTallTaskRows, span.row_count - done);
      const auto rows = batch.rows.begin() + band.first_row;
      const int latest = std::max_element(rows, rows + band.row_count, [](Row a, Row b) {
                           return a.position < b.position;
                         })->position;
      band.key_count = std::min(span.key_count, latest - span.first_position + 1);
      if (band.key_count > 0) bands.push_back(band);
    }
  }
  return bands;
}

TaskHeight HeightOf(const Span& band) {
  return band.row_count <= kShortTaskRows ? kShortTask : kTallTask;
}

// The most keys in one task of each height.
std::array<int, kTaskHeights> ChoosePieceSizes(const std::vector<Span>& bands, int parallel_tasks,
                                               int max_partials) {
  std::array<int64_t, kTaskHeights> keys = {};
  for (const Span& band : bands) keys[HeightOf(band)] += band.key_count;
  // A tall task takes four warps, so a quarter as many fill the GPU.
  const std::array<int, kTaskHeights> wanted = {parallel_tasks, CeilDiv(parallel_tasks, 4)};
  for (int64_t growth = 1;; growth *= 2) {
    std::array<int, kTaskHeights> sizes = {};
    for (const TaskHeight height : {kShortTask, kTallTask}) {
      const int64_t even = std::max<int64_t>(keys[height] / wanted[height], kShortestPiece);
      sizes[height] = std::min<int64_t>(RoundUp(even, kShortestPiece) * growth, 1 << 30);
    }
    int64_t partials = 0;
    bool split = false;
    for (const Span& band : bands) {
      const int pieces = CeilDiv(band.key_count, sizes[HeightOf(band)]);
      partials += pieces * band.row_count;
      split |= pieces > 1;
    }
    if (partials <= max_partials || !split) return sizes;
  }
}

// Gives each row with several tasks a run of partial results, and each of those tasks one of them.
void AssignTargets(int rows, AttentionPlan& plan) {
  std::vector<int32_t> counts(rows);
  for (const auto& tasks : plan.tasks) {
    for (const AttentionTask& task : tasks) {
      for (int i = 0; i < task.span.row_count; ++i) ++counts[task.span.first_row + i];
    }
  }
  std::replace(counts.begin(), counts.end(), 1, 0);
  plan.first_partials.assign(rows + 1, 0);
  std::partial_sum(counts.begin(), counts.end(), plan.first_partials.begin() + 1);

  plan.targets.clear();
  for (auto& tasks : plan.tasks) {
    for (AttentionTask& task : tasks) {
      task.first_target = static_cast<int32_t>(plan.targets.size());
      for (int row = task.span.first_row; row < task.span.first_row + task.span.row_count; ++row) {
        plan.targets.push_back(counts[row] == 0 ? kFinalTarget
                                                : plan.first_partials[row] + --counts[row]);
      }
    }
  }
}

}  // namespace

void PlanAttention(const Batch& batch, int parallel_tasks, int max_partials, AttentionPlan& plan) {
  const std::vector<Span> bands = CutIntoBands(batch);
  const std::array<int, kTaskHeights> sizes = ChoosePieceSizes(bands, parallel_tasks, max_partials);
  for (auto& tasks : plan.tasks) tasks.clear();
  for (const Span& band : bands) {
    const int pieces = CeilDiv(band.key_count, sizes[HeightOf(band)]);
    const int size = RoundUp(CeilDiv(band.key_count, pieces), kPageSize);
    for (int done = 0; done < band.key_count; done += size) {
      Span piece = band;
      piece.first_position += done;
      piece.first_entry += done;
      piece.key_count = std::min(size, band.key_count - done);
      plan.tasks[HeightOf(band)].push_back({piece, 0});
    }
  }
  for (auto& tasks : plan.tasks) {
    std::stable_sort(tasks.begin(), tasks.end(), [](const auto& a, const auto& b) {
      return a.span.key_count > b.span.key_count;
    });
  }
  AssignTargets(static_cast<int>(batch.rows.size()), plan);
}

}  // namespace repartee::cuda
