#include "tests/backend/operation_test.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace repartee {
namespace {

template <typename T>
T Required(absl::StatusOr<T> value) {
  Require(value.status());
  return *std::move(value);
}

// Each is about six deviations of the format's rounding error. One rounding to bf16 is off by at
// most 2^-8 of a value, and one to int8 by 1/254 of the largest value that shares its scale.
ErrorBounds BoundsOf(WeightFormat format) {
  if (format == WeightFormat::kF32)
    return {.narrow = 1e-5, .weight = 1e-5, .product = 5e-5, .attention = 1e-4};
  if (format == WeightFormat::kBf16)
    return {.narrow = 4e-3, .weight = 4e-3, .product = 0.015, .attention = 0.05};
  return {.narrow = 0.015, .weight = 0.015, .product = 0.035, .attention = 0.05};
}

// Whether `token` is the draw's pick, allowing for the last bits of the back end's sums.
bool CanPick(std::span<const float> logits, const Draw& draw, int token) {
  for (const float p_factor : {1.0F, 0.99999F, 1.00001F}) {
    for (const float uniform_factor : {1.0F, 0.99999F, 1.00001F}) {
      Draw nudged = draw;
      nudged.top_p *= p_factor;
      nudged.uniform *= uniform_factor;
      if (nudged.uniform < 1 && reference::Pick(logits, nudged) == token) return true;
    }
  }
  return false;
}

bool AllFinite(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

void ExpectLogProbability(float actual, std::span<const float> logits, int token) {
  if (!AllFinite(logits)) {
    EXPECT_TRUE(std::isnan(actual)) << actual;
    return;
  }
  const double expected = reference::LogProbability(logits, token);
  EXPECT_NEAR(actual, expected, 2e-5 * (1 + std::abs(expected)));
}

}  // namespace

void Require(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

void OperationTest::SetUp() {
  const Subject& subject = GetParam();
  if (const absl::Status found = subject.find_device(); !found.ok()) {
    GTEST_SKIP() << found.message();
  }
  backend_ = Required(subject.create({.weights = subject.weights, .limits = kLimits}));
  bounds_ = BoundsOf(subject.weights);
  if (subject.int8_rows) {
    // An operand is then about 41 steps in size and off by 0.29 of one: 0.7%, and 1% for the two.
    bounds_.weight = 0.042;
    bounds_.product = 0.06;
  }
}

Table OperationTest::RandomWeights(int outputs, int inputs) {
  return Random(outputs, inputs, 1 / std::sqrt(static_cast<float>(inputs)));
}

std::unique_ptr<Matrix> OperationTest::Load(const Table& weights, std::vector<float> bias,
                                            bool gated) {
  const auto read = [&](int64_t first, int64_t count, float* values) {
    ASSERT_LE(first + count, weights.rows);
    std::copy_n(weights.values.data() + weights.Offset(first), weights.Offset(count), values);
  };
  return Required(
      backend_->LoadMatrix({weights.rows, weights.columns, read, std::move(bias), gated}));
}

std::unique_ptr<Vector> OperationTest::Load(std::span<const float> values) {
  return Required(backend_->LoadVector(values));
}

Buffer OperationTest::NewBuffer(int columns, Precision precision, RowSet rows) {
  return {Required(backend_->NewActivations(rows, columns, precision)),
          rows == RowSet::kAll ? kLimits.rows : kLimits.readouts, columns};
}

TestLayer OperationTest::NewLayer(const reference::AttentionSettings& settings, int pages) {
  const auto [query_heads, kv_heads, head_size] = settings.shape;
  TestLayer layer{.cache = Required(backend_->NewKvCache(settings.shape, pages)),
                  .qkv = NewBuffer((query_heads + 2 * kv_heads) * head_size, Precision::kNarrow),
                  .out = NewBuffer(query_heads * head_size, Precision::kNarrow),
                  .reference = reference::AttentionLayer(settings)};
  const auto load = [&](const std::vector<float>& values) -> const Vector* {
    return values.empty() ? nullptr : layer.vectors.emplace_back(Load(values)).get();
  };
  layer.attention = {.shape = settings.shape,
                     .query_scale = settings.query_scale,
                     .zero_logit = settings.zero_logit,
                     .query_norm = load(settings.query_norm),
                     .key_norm = load(settings.key_norm),
                     .norm_epsilon = settings.norm_epsilon,
                     .rotary_frequencies = load(settings.rotary_frequencies),
                     .distance_bias = load(settings.distance_bias)};

  BatchBuilder builder(pages, random_);
  for (int slots = pages * kPageSize; slots > 0; slots -= kLimits.rows) {
    Sequence filler;
    builder.Extend(filler, std::min(slots, kLimits.rows));
    Poison(filler.length, layer.qkv);
    Step(builder.Take(), [&] { backend_->StoreKv({settings.shape}, *layer.qkv, *layer.cache); });
  }
  return layer;
}

void OperationTest::Write(const Table& table, const Buffer& to) {
  std::vector<float> values = table.values;
  values.resize(table.Offset(std::min(2 * table.rows + 16, to.capacity)), kNan);
  Require(backend_->Upload(values, *to));
}

Table OperationTest::Read(const Buffer& from, int rows) {
  Table table(rows, from.columns);
  Require(backend_->Download(*from, table.values));
  return table;
}

StepResult OperationTest::Step(const Batch& batch, const std::function<void()>& forward,
                               bool repeatable) {
  Require(backend_->Submit(batch, forward, repeatable));
  return Collect();
}

StepResult OperationTest::Collect() { return Required(backend_->Collect()); }

void OperationTest::ExpectResult(const StepResult& result, const Batch& batch, const Table& logits,
                                 int token_count) {
  ASSERT_EQ(result.draws.size(), batch.draws.size());
  ASSERT_EQ(result.lookups.size(), batch.lookups.size());
  for (size_t i = 0; i < batch.draws.size(); ++i) {
    const Draw& draw = batch.draws[i];
    const auto [token, log_probability] = result.draws[i];
    const auto row = logits[draw.readout].first(token_count);
    SCOPED_TRACE(testing::Message() << "draw " << i << ": read-out " << draw.readout << ", top_k "
                                    << draw.top_k << ", top_p " << draw.top_p << ", temperature "
                                    << draw.temperature << ", uniform " << draw.uniform);
    ASSERT_TRUE(token >= 0 && token < token_count) << token;
    if (AllFinite(row)) {
      ASSERT_TRUE(CanPick(row, draw, token)) << token << " for " << reference::Pick(row, draw);
    }
    ExpectLogProbability(log_probability, row, token);
  }
  for (size_t i = 0; i < batch.lookups.size(); ++i) {
    SCOPED_TRACE(testing::Message() << "lookup " << i);
    const auto [readout, token] = batch.lookups[i];
    ExpectLogProbability(result.lookups[i], logits[readout].first(token_count), token);
  }
}

}  // namespace repartee
