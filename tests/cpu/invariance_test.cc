// A row's logits are the same to the last bit, however its work is arranged.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "kernels/cpu/kernels.h"
#include "src/backend/cpu/cpu_backend.h"
#include "tests/backend/table.h"
#include "tests/status_matchers.h"

namespace repartee {
namespace {

// No size is a multiple of a vector, a panel or a block.
constexpr int kWidth = 44;
constexpr int kHidden = 50;
constexpr int kVocabulary = 77;
constexpr int kPoison = kVocabulary - 1;  // Its embedding is NaN.
constexpr int kLength = 75;
constexpr int kPages = 24;
constexpr StepLimits kLimits{.rows = kPages * kPageSize, .readouts = kPages * kPageSize};

// Two layers with the same weights, and every feature of attention.
class TinyModel {
 public:
  TinyModel(const cpu::Kernels& kernels, WeightFormat format, int threads, int head_size)
      : backend_(NewCpuBackendWith(kernels, {format, threads, kLimits})),
        shape_{.query_heads = 6, .kv_heads = 2, .head_size = head_size} {}

  // Returns the logits of every row.
  Table Run(Batch batch) {
    batch.readouts.resize(batch.rows.size());
    std::iota(batch.readouts.begin(), batch.readouts.end(), 0);
    EXPECT_OK(CheckBatch(batch, kLimits, kPages, kVocabulary));
    EXPECT_OK(backend_->Submit(
        batch, [this] { Forward(); }, false));
    EXPECT_OK(backend_->Collect());
    Table logits(batch.rows.size(), kVocabulary);
    EXPECT_OK(backend_->Download(*logits_, logits.values));
    return logits;
  }

 private:
  void Forward() {
    const Attention attention{shape_,           0.7F,  true,           head_norm_.get(),
                              head_norm_.get(), 1e-6F, turning_.get(), bias_.get()};
    Backend& backend = *backend_;
    backend.Embed(*table_, 0, 1, *residual_);
    for (int layer = 0; layer < 2; ++layer) {
      backend.AddNorm(layer == 0 ? nullptr : update_.get(), *residual_, *norm_, 1e-6F, *normed_);
      backend.Linear(*normed_, *to_qkv_, *qkv_);
      backend.StoreKv(attention, *qkv_, *caches_[layer]);
      backend.Attend(attention, *qkv_, *caches_[layer], *attended_);
      backend.LinearActivate(*attended_, *up_, GateActivation::kGeluTanh, *hidden_);
      backend.Linear(*hidden_, *down_, *update_);
    }
    backend.AddNorm(update_.get(), *residual_, *norm_, 1e-6F, *normed_);
    backend.Linear(*normed_, *head_, *logits_);
  }

  std::unique_ptr<Matrix> NewMatrix(int outputs, int inputs, bool gated = false,
                                    bool poison = false) {
    Table table = RandomTable(random_, outputs, inputs, 1 / std::sqrt(inputs));
    if (poison) table[kPoison][0] = NAN;
    const auto read = [&](int64_t first, int64_t count, float* values) {
      std::copy_n(table[first].data(), count * inputs, values);
    };
    return *backend_->LoadMatrix({outputs, inputs, read, {}, gated});
  }
  std::unique_ptr<Vector> NewVector(int size) {
    return *backend_->LoadVector(RandomValues(random_, size, 0.1F, 1.5F));
  }
  std::unique_ptr<Activations> NewBuffer(int columns, Precision precision = Precision::kNarrow) {
    return *backend_->NewActivations(RowSet::kAll, columns, precision);
  }

  std::unique_ptr<Backend> backend_;
  AttentionShape shape_;
  std::mt19937 random_;
  std::unique_ptr<Matrix> table_ = NewMatrix(kVocabulary, kWidth, false, /*poison=*/true),
                          to_qkv_ = NewMatrix(10 * shape_.head_size, kWidth),
                          up_ = NewMatrix(2 * kHidden, 6 * shape_.head_size, /*gated=*/true),
                          down_ = NewMatrix(kWidth, kHidden),
                          head_ = NewMatrix(kVocabulary, kWidth);
  std::unique_ptr<Vector> norm_ = NewVector(kWidth), head_norm_ = NewVector(shape_.head_size),
                          turning_ = NewVector(shape_.head_size / 2), bias_ = NewVector(6 * 20);
  std::unique_ptr<Activations> residual_ = NewBuffer(kWidth, Precision::kWide),
                               update_ = NewBuffer(kWidth, Precision::kWide),
                               normed_ = NewBuffer(kWidth), qkv_ = NewBuffer(10 * shape_.head_size),
                               attended_ = NewBuffer(6 * shape_.head_size),
                               hidden_ = NewBuffer(kHidden),
                               logits_ = NewBuffer(kVocabulary, Precision::kWide);
  std::unique_ptr<KvCache> caches_[2] = {*backend_->NewKvCache(shape_, kPages),
                                         *backend_->NewKvCache(shape_, kPages)};
};

// Adds a sequence of its own, on the entries from `entry` on.
void AddSequence(const std::vector<int>& tokens, int entry, Batch& batch) {
  const int count = tokens.size();
  if (count == 0) return;
  batch.spans.push_back({static_cast<int>(batch.rows.size()), count, 0, count, entry});
  for (int i = 0; i < count; ++i) {
    batch.rows.push_back({tokens[i], i, KeySlot(batch.pages.data(), entry + i)});
  }
}

Table RunWhole(TinyModel& model, const std::vector<int>& tokens) {
  Batch batch{.pages = std::vector<int32_t>(kPages)};
  std::iota(batch.pages.begin(), batch.pages.end(), 0);
  AddSequence(tokens, 0, batch);
  return model.Run(batch);
}

// Runs `tokens` in random chunks among rows of NaN, on shuffled pages full of NaN, with the keys
// cut into spans that start anywhere within a page.
Table RunScattered(TinyModel& model, const std::vector<int>& tokens, std::mt19937& random) {
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  RunWhole(model, std::vector<int>(kLimits.rows, kPoison));
  std::vector<int32_t> pages(kPages);
  std::iota(pages.begin(), pages.end(), 0);
  std::ranges::shuffle(pages, random);

  std::vector<Span> pieces;
  int entry = 0;
  for (int position = 0; position < kLength; position += pieces.back().key_count) {
    const bool last = pieces.size() + 1 == kMaxSpansPerRow;
    const int count = last ? kLength - position : 1 + below(kLength - position);
    entry += below(kPageSize);
    pieces.push_back({.first_position = position, .key_count = count, .first_entry = entry});
    entry += count;
  }

  Table logits(kLength, kVocabulary);
  for (int first = 0, end = 0; first < kLength; first = end) {
    end = std::min(kLength, first + 1 + below(below(2) == 0 ? 3 : 50));
    Batch batch{.pages = pages};
    AddSequence(std::vector<int>(below(70), kPoison), entry, batch);
    const int row_of_zero = std::ssize(batch.rows) - first;
    for (Span piece : pieces) {
      const int reader = std::max(first, piece.first_position);
      if (reader >= end) break;
      piece.key_count = std::min(piece.key_count, end - piece.first_position);
      for (int key = reader - piece.first_position; key < piece.key_count; ++key) {
        const int position = piece.first_position + key;
        batch.rows.push_back(
            {tokens[position], position, KeySlot(pages.data(), piece.first_entry + key)});
      }
      piece.first_row = row_of_zero + reader;
      piece.row_count = end - reader;
      batch.spans.push_back(piece);
    }
    AddSequence(std::vector<int>(below(20), kPoison), entry + 70, batch);
    const Table step = model.Run(batch);
    std::copy_n(step[row_of_zero + first].data(), logits.Offset(end - first), logits[first].data());
  }
  return logits;
}

std::vector<int> SomeTokens(std::mt19937& random) {
  std::vector<int> tokens(kLength);
  for (int& token : tokens) token = random() % kPoison;
  return tokens;
}

class InvarianceTest : public testing::TestWithParam<std::tuple<WeightFormat, int>> {
 protected:
  static TinyModel NewModel(const cpu::Kernels& kernels, int threads) {
    return {kernels, std::get<0>(GetParam()), threads, std::get<1>(GetParam())};
  }

  std::mt19937 random_{7};
};

TEST_P(InvarianceTest, BitsDependOnNeitherBatchNorChunksNorPagesNorSpansNorThreads) {
  const std::vector<int> tokens = SomeTokens(random_);
  for (const cpu::Kernels* kernels : cpu::SupportedKernels()) {
    TinyModel alone = NewModel(*kernels, 1);
    const Table expected = RunWhole(alone, tokens);
    for (int trial = 0; trial < 6; ++trial) {
      TinyModel model = NewModel(*kernels, 1 + trial % 3);
      // A bound of zero also fails on NaN.
      EXPECT_TRUE(IsNear(RunScattered(model, tokens, random_), expected, 0))
          << kernels->name << ", trial " << trial;
    }
  }
}

TEST_P(InvarianceTest, EveryInstructionSetAgreesWithThePortableOne) {
  const std::vector<int> tokens = SomeTokens(random_);
  TinyModel portable = NewModel(*cpu::SupportedKernels().back(), 1);
  const Table expected = RunWhole(portable, tokens);
  // In int8, a difference in the last bit can change how a value is rounded.
  const double bound = std::get<0>(GetParam()) == WeightFormat::kInt8 ? 0.1 : 1e-4;
  for (const cpu::Kernels* kernels : cpu::SupportedKernels()) {
    TinyModel model = NewModel(*kernels, 1);
    EXPECT_TRUE(IsNear(RunWhole(model, tokens), expected, bound)) << kernels->name;
  }
}

TEST_P(InvarianceTest, NanReachesTheLogitsOfEveryRowThatSeesIt) {
  std::vector<int> tokens = SomeTokens(random_);
  tokens[20] = kPoison;
  for (const cpu::Kernels* kernels : cpu::SupportedKernels()) {
    TinyModel model = NewModel(*kernels, 1);
    const Table logits = RunWhole(model, tokens);
    for (int row = 20; row < kLength; ++row) {
      EXPECT_TRUE(std::isnan(logits[row][0])) << kernels->name << ", row " << row;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(FormatsAndHeadSizes, InvarianceTest,
                         testing::Combine(testing::Values(WeightFormat::kInt8, WeightFormat::kF32,
                                                          WeightFormat::kBf16),
                                          testing::Values(10, 32)));

}  // namespace
}  // namespace repartee
