#include "src/backend/cpu/linear.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "src/base/status.h"

namespace repartee::cpu {
namespace {

constexpr int kPanelsPerBlock = kBlockSize / kPanelWidth;
// A task's rows stay in the second-level cache while panels stream past them.
constexpr int kMaxTaskRows = 64;
constexpr int kTaskInputs = 128 * 1024;
constexpr int kTaskRowMultiple = 8;

// Calls body(product, piece) for each group of rows and each of `pieces` pieces of the matrix.
// `product` has its inputs set, and `first_row` is where they start.
template <typename Body>
void ForEachTask(Cores& cores, int rows, const CpuActivations& in, const CpuMatrix& matrix,
                 int64_t pieces, const Body& body) {
  if (rows == 0) return;
  if (in.blocks != nullptr && !in.blocks_are_current) {
    cores.pool.ParallelFor(
        rows, [&](int64_t row, int) { in.Quantize(cores.kernels, row, 0, in.columns); });
    in.blocks_are_current = true;
  }
  const int most = std::clamp(kTaskInputs / in.columns, kMaxTaskRows / 2, kMaxTaskRows);
  const int task_rows = RoundUp(CeilDiv(rows, CeilDiv(rows, most)), kTaskRowMultiple);
  cores.pool.ParallelFor(CeilDiv(rows, task_rows) * pieces, [&](int64_t task, int) {
    const int first_row = task / pieces * task_rows;
    body(PanelProduct{.matrix = matrix.packed,
                      .rows = std::min(task_rows, rows - first_row),
                      .values = in.row(first_row),
                      .blocks = in.row_blocks(first_row)},
         first_row, task % pieces);
  });
}

}  // namespace

absl::StatusOr<std::unique_ptr<CpuMatrix>> PackMatrix(Cores& cores, const MatrixSource& source,
                                                      Encoding encoding, WeightArena& arena) {
  const int parts = source.gated ? 2 : 1;
  const int64_t part_outputs = source.outputs / parts;
  const int64_t runs = parts * CeilDiv(part_outputs, kBlockSize);
  auto matrix = std::make_unique<CpuMatrix>();
  PackedMatrix& packed = matrix->packed;
  packed = {.encoding = encoding, .inputs = static_cast<int>(source.inputs)};
  ASSIGN_OR_RETURN(matrix->memory, arena.Allocate(runs * kPanelsPerBlock * packed.panel_bytes()));
  packed.data = matrix->memory.get();
  matrix->outputs = source.outputs;

  std::vector<std::vector<float>> buffers(cores.pool.size());
  cores.pool.ParallelFor(runs, [&](int64_t run, int worker) {
    const int64_t first_in_part = run / parts * kBlockSize;
    const int64_t first = run % parts * part_outputs + first_in_part;
    const int64_t count = std::min<int64_t>(kBlockSize, part_outputs - first_in_part);
    std::vector<float>& values = buffers[worker];
    values.resize(kBlockSize * source.inputs);
    source.read(first, count, values.data());
    for (int64_t i = 0; i < count; ++i) {
      const int64_t output = run * kBlockSize + i;
      cores.kernels.pack_output(&values[i * source.inputs], packed, output);
      if (source.bias.empty()) continue;
      packed.header(output / kPanelWidth)->biases[output % kPanelWidth] = source.bias[first + i];
    }
  });
  return matrix;
}

void Multiply(Cores& cores, int rows, const CpuActivations& in, const CpuMatrix& matrix,
              const CpuActivations& out, int first_column) {
  const auto task = [&](PanelProduct product, int first_row, int64_t panel) {
    const int64_t column = first_column + panel * kPanelWidth;
    const int64_t width = matrix.outputs - panel * kPanelWidth;
    const bool whole = width >= kPanelWidth;
    float padded[kMaxTaskRows][kPanelWidth];
    product.panel = panel;
    product.out = whole ? out.row(first_row) + column : padded[0];
    product.out_stride = whole ? out.columns : kPanelWidth;
    cores.kernels.multiply(product);
    if (whole) return;
    for (int r = 0; r < product.rows; ++r) {
      std::copy_n(padded[r], width, out.row(first_row + r) + column);
    }
  };
  ForEachTask(cores, rows, in, matrix, CeilDiv(matrix.outputs, kPanelWidth), task);
  out.blocks_are_current = false;
}

void MultiplyGated(Cores& cores, int rows, const CpuActivations& in, const CpuMatrix& matrix,
                   GateActivation activation, const CpuActivations& out) {
  const auto task = [&](PanelProduct product, int first_row, int64_t block) {
    alignas(kCacheLine) float parts[2][kMaxTaskRows * kBlockSize];
    product.panel = block * 2 * kPanelsPerBlock;
    product.out_stride = kBlockSize;
    for (float* part : parts) {
      for (int column = 0; column < kBlockSize; column += kPanelWidth, ++product.panel) {
        product.out = part + column;
        cores.kernels.multiply(product);
      }
    }
    cores.kernels.activate(activation, parts[0], parts[1], product.rows * kBlockSize);

    // The padding columns of a last block are zero, as quantising wants them.
    QuantizedBlock blocks[kMaxTaskRows];
    const bool quantized = out.blocks != nullptr;
    if (quantized) cores.kernels.quantize(parts[0], product.rows * kBlockSize, blocks);
    const int column = block * kBlockSize;
    for (int r = 0; r < product.rows; ++r) {
      const float* from = parts[0] + r * kBlockSize;
      float* to = out.row(first_row + r) + column;
      if (column + kBlockSize <= out.columns) {
        std::memcpy(to, from, kBlockSize * sizeof(float));  // Inlined, as its size is fixed.
      } else {
        std::copy_n(from, out.columns - column, to);
      }
      if (quantized) out.row_blocks(first_row + r)[block] = blocks[r];
    }
  };
  ForEachTask(cores, rows, in, matrix, CeilDiv(out.columns, kBlockSize), task);
  out.blocks_are_current = true;
}

}  // namespace repartee::cpu
