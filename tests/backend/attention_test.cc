// StoreKv and Attend. In every test the pages are shuffled and unwritten slots hold NaN.
#include <cmath>
#include <optional>

#include "tests/backend/operation_test.h"

namespace repartee {
namespace {

using reference::AttentionSettings;

// Logits get a deviation near 2, so that a few keys matter in each row and a lost one shows.
AttentionSettings Plain(const AttentionShape& shape) {
  return {.shape = shape, .query_scale = 2 / std::sqrt(static_cast<float>(shape.head_size))};
}

AttentionSettings WithRotary(AttentionSettings settings) {
  const int half = settings.shape.head_size / 2;
  for (int i = 0; i < half; ++i)
    settings.rotary_frequencies.push_back(std::pow(1e-4, 1. * i / half));
  return settings;
}

class Attend : public OperationTest {
 protected:
  AttentionSettings WithBias(AttentionSettings settings, int distances) {
    settings.distance_bias = RandomValues(random_, settings.shape.query_heads * distances, -3, 3);
    return settings;
  }

  AttentionSettings WithNorms(AttentionSettings settings) {
    settings.query_norm = RandomValues(random_, settings.shape.head_size, 0.5, 1.5);
    settings.key_norm = RandomValues(random_, settings.shape.head_size, 0.5, 1.5);
    settings.norm_epsilon = 0.25;  // Large enough to show.
    return settings;
  }

  void Start(const AttentionSettings& settings, int pages) {
    layer_.emplace(NewLayer(settings, pages));
    builder_.emplace(pages, random_);
  }
  TestLayer& layer() { return layer_.value(); }  // NOLINT(bugprone-unchecked-optional-access)
  BatchBuilder& builder() {
    return builder_.value();
  }  // NOLINT(bugprone-unchecked-optional-access)

  // Gives the rows of `batch` random heads, and returns them as the buffer stores them.
  Table WriteHeads(const Batch& batch) {
    Write(Random(batch.rows.size(), layer().qkv.columns), layer().qkv);
    Table qkv = Read(layer().qkv, batch.rows.size());
    layer().reference.StoreKv(batch, qkv);
    return qkv;
  }

  // Stores `length` keys that no row has read yet.
  Sequence Stored(int length, int first_position = 0) {
    Sequence sequence{first_position};
    while (sequence.length < length) {
      builder().Extend(sequence, std::min(length - sequence.length, kLimits.rows));
      const Batch batch = builder().Take();
      WriteHeads(batch);
      Step(batch, [&] { backend_->StoreKv(layer().attention, *layer().qkv, *layer().cache); });
    }
    return sequence;
  }

  std::vector<Sequence> Candidates(const Sequence& context, const std::vector<int>& lengths) {
    std::vector<Sequence> candidates;
    candidates.reserve(lengths.size());
    for (const int length : lengths) candidates.push_back(Stored(length, context.end()));
    return candidates;
  }

  // Runs what the builder holds.
  testing::AssertionResult StepIsRight() {
    const Batch batch = builder().Take();
    const Table qkv = WriteHeads(batch);
    Poison(qkv.rows, layer().out);
    Step(batch, [&] {
      backend_->StoreKv(layer().attention, *layer().qkv, *layer().cache);
      backend_->Attend(layer().attention, *layer().qkv, *layer().cache, *layer().out);
    });
    return IsNear(Read(layer().out, qkv.rows), layer().reference.Attend(batch, qkv),
                  bounds_.attention);
  }

  void ExpectTurn(const AttentionSettings& settings) {
    const auto [query_heads, kv_heads, head_size] = settings.shape;
    SCOPED_TRACE(testing::Message() << query_heads << " on " << kv_heads << " of " << head_size);
    Start(settings, 8);
    Sequence context;
    builder().Extend(context, 37);
    EXPECT_TRUE(StepIsRight()) << "prefill";
    std::vector<Sequence> candidates(3, {context.end()});
    for (int step = 0; step < 2; ++step) {
      builder().Sample(context, candidates);
      EXPECT_TRUE(StepIsRight()) << "sampling step " << step;
    }
    builder().Score(context, candidates, 0, std::vector{1, 1});
    EXPECT_TRUE(StepIsRight()) << "scoring";
  }

 private:
  std::optional<TestLayer> layer_;
  std::optional<BatchBuilder> builder_;
};

TEST_P(Attend, TakesBothHeadSizesAndAnyGroup) {
  for (const int head_size : {64, 128}) {
    ExpectTurn(Plain({2, 2, head_size}));
    ExpectTurn(Plain({6, 2, head_size}));
    ExpectTurn(Plain({4, 1, head_size}));
    ExpectTurn(Plain({8, 1, head_size}));
  }
}

TEST_P(Attend, Rotates) {
  ExpectTurn(WithRotary(Plain({3, 1, 64})));
  ExpectTurn(WithRotary(Plain({2, 2, 128})));
}

TEST_P(Attend, RotatesAtLatePositions) {
  Start(WithRotary(Plain({2, 1, 64})), 2);
  Sequence late{.first_position = 8000};
  builder().Extend(late, 20);
  EXPECT_TRUE(StepIsRight());
}

TEST_P(Attend, NormalisesHeadsBeforeRotating) {
  ExpectTurn(WithNorms(Plain({2, 1, 64})));
  ExpectTurn(WithNorms(WithRotary(Plain({4, 2, 128}))));
}

TEST_P(Attend, AddsTheDistanceBiasAndClampsIt) {
  ExpectTurn(WithBias(Plain({2, 2, 128}), 129));
  ExpectTurn(WithBias(Plain({6, 2, 64}), 11));
}

TEST_P(Attend, CountsTheZeroLogitOnce) {
  AttentionSettings settings = WithBias(Plain({2, 2, 64}), 20);
  settings.zero_logit = true;
  // Low logits leave the zero a large share however many keys there are.
  for (float& bias : settings.distance_bias) bias -= 6;
  ExpectTurn(settings);
}

TEST_P(Attend, SurvivesLogitsThatOverflowAnExponential) {
  for (const float offset : {200.0F, -200.0F}) {
    AttentionSettings settings = WithBias(Plain({2, 1, 64}), 20);
    settings.zero_logit = offset > 0;
    for (float& bias : settings.distance_bias) bias += offset;
    ExpectTurn(settings);
  }
}

TEST_P(Attend, IgnoresUnwrittenSlots) {
  for (const int head_size : {64, 128}) {
    for (const int length : {1, 15, 16, 17, 63, 64, 65}) {
      Start(Plain({2, 1, head_size}), 7);
      Sequence context;
      builder().Extend(context, length);
      EXPECT_TRUE(StepIsRight()) << "prefill of " << length;
      std::vector<Sequence> candidates(2, {context.end()});
      builder().Sample(context, candidates);
      EXPECT_TRUE(StepIsRight()) << "sampling after " << length;
    }
  }
}

TEST_P(Attend, PrefillsWhole) {
  Start(WithBias(Plain({2, 1, 64}), 129), 19);
  Sequence context;
  builder().Extend(context, 300);
  EXPECT_TRUE(StepIsRight());
}

TEST_P(Attend, PrefillsInChunks) {
  Start(WithRotary(Plain({3, 1, 128})), 13);
  Sequence context;
  for (const int chunk : {16, 7, 1, 70, 33, 68}) {
    builder().Extend(context, chunk);
    EXPECT_TRUE(StepIsRight()) << "up to " << context.length;
  }
}

TEST_P(Attend, JoinsASharedSpanWithPrivateOnes) {
  Start(WithBias(Plain({4, 2, 128}), 129), 32);
  const Sequence context = Stored(100);
  auto candidates = Candidates(context, {0, 1, 2, 3, 5, 8, 13, 14, 15, 16, 17, 31, 32, 70, 4, 6});
  builder().Sample(context, candidates);
  EXPECT_TRUE(StepIsRight());
}

TEST_P(Attend, KeepsPackedProbesApart) {
  Start(WithBias(WithRotary(Plain({3, 1, 64})), 40), 20);
  const Sequence context = Stored(45);
  const auto candidates = Candidates(context, {1, 16, 19, 7, 3});
  builder().Score(context, candidates, 0, std::vector{1, 1, 1, 1});
  EXPECT_TRUE(StepIsRight()) << "single tokens";
  builder().Score(context, candidates, 5, std::vector{3, 1, 18});
  EXPECT_TRUE(StepIsRight()) << "a stem, then questions";
}

TEST_P(Attend, ReadsLongContexts) {
  for (const int head_size : {64, 128}) {
    AttentionSettings settings = WithBias(Plain({2, 1, head_size}), 129);
    settings.zero_logit = true;
    Start(settings, 150);
    Sequence context = Stored(head_size == 64 ? 2100 : 1030);
    builder().Extend(context, 1);
    EXPECT_TRUE(StepIsRight()) << "one row";
    builder().Extend(context, 20);
    EXPECT_TRUE(StepIsRight()) << "a chunk";
    std::vector<Sequence> candidates(16, {context.end()});
    builder().Sample(context, candidates);
    EXPECT_TRUE(StepIsRight()) << "sampling";
  }
}

TEST_P(Attend, SplitsAChunkThatStraddlesItsKeys) {
  // Wherever the keys are cut past 400, the first rows see none of those after the cut.
  Start(Plain({1, 1, 64}), 36);
  Sequence context = Stored(400);
  builder().Extend(context, 170);
  EXPECT_TRUE(StepIsRight());
}

TEST_P(Attend, MixesEveryKindOfRowInOneStep) {
  Start(WithRotary(Plain({4, 2, 64})), 48);
  const Sequence sampled = Stored(290);
  auto growing = Candidates(sampled, {3, 3, 16, 20, 0});
  const auto finished = Candidates(sampled, {9, 17});
  Sequence chunked = Stored(30);
  Sequence fresh;
  builder().Extend(fresh, 21);
  builder().Sample(sampled, growing);
  builder().Score(sampled, finished, 2, std::vector{1, 4});
  builder().Extend(chunked, 35);
  EXPECT_TRUE(StepIsRight());
}

INSTANTIATE_TEST_SUITE_P(, Attend, testing::ValuesIn(Subjects()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace repartee
