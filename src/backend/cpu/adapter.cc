#include "src/backend/cpu/adapter.h"

#include <algorithm>
#include <cmath>

#include "src/backend/cpu/linear.h"
#include "src/base/status.h"

namespace repartee::cpu {
namespace {

static_assert(LowRankSource::kRankUnit % kPanelWidth == 0, "a's outputs fill whole panels");

constexpr int kTaskRows = 8;

}  // namespace

absl::StatusOr<std::unique_ptr<CpuLowRank>> PackLowRank(Cores& cores, const LowRankSource& source,
                                                        WeightArena& arena) {
  const auto pack = [&](const std::vector<float>& values, int outputs, int inputs) {
    const auto read = [&](int64_t first, int64_t count, float* to) {
      std::copy_n(&values[first * inputs], count * inputs, to);
    };
    return PackMatrix(cores, {outputs, inputs, read}, Encoding::kF32, arena);
  };
  auto update = std::make_unique<CpuLowRank>();
  ASSIGN_OR_RETURN(update->a, pack(source.a, source.rank, source.inputs));
  ASSIGN_OR_RETURN(update->b, pack(source.b, source.outputs, source.rank));
  return update;
}

void AddLowRank(Cores& cores, const Batch& batch, const CpuActivations& in,
                const CpuLowRank& update, const CpuActivations& out) {
  const int rank = update.b->packed.inputs;
  const int64_t outputs = update.b->outputs;
  cores.pool.ParallelFor(CeilDiv(std::ssize(batch.attributes), kTaskRows), [&](int64_t task, int) {
    const int first_row = batch.token_rows() + task * kTaskRows;
    const int rows = std::min<int>(kTaskRows, std::ssize(batch.rows) - first_row);
    const auto multiply = [&](const CpuMatrix& matrix, int first_output, const float* values,
                              float* to, int stride) {
      cores.kernels.multiply({.matrix = matrix.packed,
                              .panel = first_output / kPanelWidth,
                              .rows = rows,
                              .values = values,
                              .out = to,
                              .out_stride = stride});
    };
    alignas(kCacheLine) float reduced[kTaskRows * LowRankSource::kMaxRank];
    for (int first = 0; first < rank; first += kPanelWidth) {
      multiply(*update.a, first, in.row(first_row), reduced + first, rank);
    }
    alignas(kCacheLine) float panel[kTaskRows * kPanelWidth];
    for (int first = 0; first < outputs; first += kPanelWidth) {
      multiply(*update.b, first, reduced, panel, kPanelWidth);
      const int width = std::min<int>(kPanelWidth, outputs - first);
      for (int r = 0; r < rows; ++r) {
        cores.kernels.add(panel + r * kPanelWidth, width, out.row(first_row + r) + first);
      }
    }
  });
  out.blocks_are_current = false;
}

float NormedProduct(const float* update, const float* residual, const float* head, int width,
                    float epsilon) {
  double product = 0;
  double squares = 0;
  for (int i = 0; i < width; ++i) {
    const double x = residual[i] + update[i];
    product += x * head[i];
    squares += x * x;
  }
  return static_cast<float>(product / std::sqrt(squares / width + epsilon));
}

}  // namespace repartee::cpu
