// The integer kernels sum in narrow lanes. These inputs come as near to overflow as any can.
#include <algorithm>
#include <bit>
#include <cmath>
#include <fstream>
#include <numeric>
#include <random>

#include "kernels/cpu/kernels.h"
#include "src/backend/cpu/cpu_backend.h"
#include "src/backend/cpu/memory.h"
#include "tests/backend/table.h"
#include "tests/status_matchers.h"

namespace repartee::cpu {
namespace {

// Multiplies each block by the Hadamard matrix, as quantising does.
Table Rotated(const Table& table) {
  Table rotated(table.rows, table.columns);
  for (size_t i = 0; i < table.values.size(); ++i) {
    double sum = 0;
    for (size_t j = 0; j < kBlockSize; ++j) {
      const float value = table.values[i - i % kBlockSize + j];
      sum += std::popcount(i & j) % 2 == 0 ? value : -value;
    }
    rotated.values[i] = sum;
  }
  return rotated;
}

// Rows that, once rotated, have equal magnitudes at a few densities, with one sign or both, at any
// scale.
Table HardRows(int rows, int columns, std::mt19937& random) {
  Table table(rows, columns);
  for (int r = 0; r < rows; ++r) {
    const float size = std::ldexp(r % 2 == 0 ? 1.0F : -1.0F, static_cast<int>(random() % 40) - 20);
    const int period = 1 << random() % 6;
    const bool both_signs = random() % 3 == 0;
    for (int c = 0; c < columns; c += period) {
      table[r][c] = both_signs && random() % 2 == 0 ? -size : size;
    }
  }
  return Rotated(table);
}

double Unpack(const QuantizedBlock* blocks, int input) {
  const QuantizedBlock& block = blocks[input / kBlockSize];
  const int place = input % kBlockSize;
  return double{block.scale} *
         static_cast<int8_t>(block.words[place % kBlockWords] >> (place / kBlockWords * 8));
}

TEST(ExtremesTest, Int8ProductsEqualThoseOfTheRoundedOperands) {
  constexpr int kInputs = 2 * kBlockSize;
  std::mt19937 random(3);
  for (const Kernels* kernels : SupportedKernels()) {
    for (int trial = 0; trial < 30; ++trial) {
      // Each row also meets itself, where the Cauchy-Schwarz bound is tight.
      const Table rows = trial % 3 == 0 ? RandomTable(random, kPanelWidth, kInputs)
                                        : HardRows(kPanelWidth, kInputs, random);
      PackedMatrix matrix{.encoding = Encoding::kInt8, .inputs = kInputs};
      ASSERT_OK_AND_ASSIGN(const Memory memory, ReserveMemory(matrix.panel_bytes()));
      matrix.data = memory.get();
      QuantizedBlock blocks[kPanelWidth][kInputs / kBlockSize];
      for (int r = 0; r < kPanelWidth; ++r) {
        kernels->pack_output(rows[r].data(), matrix, r);
        kernels->quantize(rows[r].data(), kInputs, blocks[r]);
      }
      Table out(kPanelWidth, kPanelWidth);
      kernels->multiply(
          {matrix, 0, kPanelWidth, nullptr, blocks[0], out.values.data(), kPanelWidth});

      Table unpacked(kPanelWidth, kInputs);
      for (int r = 0; r < kPanelWidth; ++r) kernels->unpack_output(matrix, r, unpacked[r].data());
      const Table weights = Rotated(unpacked);
      for (int output = 0; output < kPanelWidth; ++output) {
        for (int r = 0; r < kPanelWidth; ++r) {
          double sum = 0;
          double weight_squares = 0;
          double row_squares = 0;
          for (int i = 0; i < kInputs; ++i) {
            const double weight = weights[output][i] / kBlockSize;
            sum += weight * Unpack(blocks[r], i);
            weight_squares += weight * weight;
            row_squares += std::pow(Unpack(blocks[r], i), 2);
          }
          ASSERT_NEAR(out[r][output], sum, 1e-6 * std::sqrt(weight_squares * row_squares))
              << kernels->name << ", trial " << trial;
        }
      }
    }
  }
}

TEST(ExtremesTest, EvenAttentionOverManyEqualKeysGivesTheirValue) {
  constexpr int kKeys = 20000;
  constexpr int kHeadSize = 16;
  // Each head has all of its length in one channel.
  Table heads(kKeys, 3 * kHeadSize);
  Batch batch{.spans = {{.first_row = kKeys - 1, .row_count = 1, .key_count = kKeys}},
              .pages = std::vector<int32_t>(kKeys / kPageSize)};
  std::iota(batch.pages.begin(), batch.pages.end(), 0);
  for (int key = 0; key < kKeys; ++key) {
    for (int head = 0; head < 3; ++head) heads[key][head * kHeadSize] = -3;
    batch.rows.push_back({.position = key, .slot = key});
  }
  const Batch last{.rows = {batch.rows.back()},
                   .spans = {{.row_count = 1, .key_count = kKeys}},
                   .pages = batch.pages};
  const Attention attention{.shape = {1, 1, kHeadSize}};

  for (const Kernels* kernels : SupportedKernels()) {
    const auto backend = NewCpuBackendWith(*kernels, {.threads = 1, .limits = {{.rows = kKeys}}});
    const auto qkv = *backend->NewActivations(RowSet::kAll, heads.columns, Precision::kNarrow);
    const auto out = *backend->NewActivations(RowSet::kAll, kHeadSize, Precision::kNarrow);
    const auto cache = *backend->NewKvCache(attention.shape, batch.pages.size());
    ASSERT_OK(backend->Upload(heads.values, *qkv));
    ASSERT_OK(backend->Submit(
        batch, [&] { backend->StoreKv(attention, *qkv, *cache); }, false));
    ASSERT_OK(backend->Collect());
    ASSERT_OK(backend->Submit(
        last, [&] { backend->Attend(attention, *qkv, *cache, *out); }, false));
    ASSERT_OK(backend->Collect());
    float result[kHeadSize];
    ASSERT_OK(backend->Download(*out, result));
    EXPECT_NEAR(result[0], -3, 0.03) << kernels->name;
  }
}

int64_t ResidentPages() {
  int64_t size = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident;
}

TEST(ExtremesTest, AHugeCacheTakesNoMemoryUntilItIsUsed) {
  ASSERT_OK_AND_ASSIGN(const auto backend, NewCpuBackend({}));
  const int64_t before = ResidentPages();
  ASSERT_GT(before, 0);
  ASSERT_OK_AND_ASSIGN(const auto cache, backend->NewKvCache({8, 8, 128}, /*pages=*/1 << 16));
  ASSERT_OK_AND_ASSIGN(const auto logits,
                       backend->NewActivations(RowSet::kAll, 1 << 20, Precision::kNarrow));
  EXPECT_LT(ResidentPages() - before, 10000);
}

}  // namespace
}  // namespace repartee::cpu
