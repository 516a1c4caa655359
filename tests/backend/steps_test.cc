// What holds between steps: tokens drawn by one and read by the next, and replayed recordings.
#include "tests/backend/operation_test.h"

namespace repartee {
namespace {

constexpr int kWidth = 128;
constexpr int kTokens = 150;
constexpr float kEpsilon = 1e-6F;

// Every operation in one step. Each has an output of its own, so each is checked by itself.
class Steps : public OperationTest {
 protected:
  void SetUp() override {
    OperationTest::SetUp();
    if (IsSkipped()) return;
    table_ = Load(table_weights_);
    gated_ = Load(gated_weights_, {}, /*gated=*/true);
    down_ = Load(down_weights_);
    norm_ = Load(gains_);
    embedded_ = NewBuffer(kWidth, Precision::kWide);
    normed_ = NewBuffer(kWidth, Precision::kNarrow);
    activated_ = NewBuffer(64, Precision::kNarrow);
    projected_ = NewBuffer(kWidth, Precision::kNarrow);
    gathered_ = NewBuffer(kWidth, Precision::kNarrow, RowSet::kReadouts);
    logits_ = NewBuffer(kTokens, Precision::kWide, RowSet::kReadouts);
  }

  void Forward() {
    backend_->Embed(*table_, 0, 1, *embedded_);
    backend_->AllReduce(*embedded_);
    backend_->AddNorm(nullptr, *embedded_, *norm_, kEpsilon, *normed_);
    backend_->LinearActivate(*normed_, *gated_, GateActivation::kSilu, *activated_);
    backend_->Linear(*activated_, *down_, *projected_);
    backend_->GatherReadouts(*projected_, *gathered_);
    backend_->ReadOut(*gathered_, *table_, 0, kTokens, *logits_);
  }

  // Gives the rows random tokens, and asks about the last `readouts` of them.
  Batch WithQuestions(Batch batch, int readouts) {
    for (Row& row : batch.rows) row.token = random_() % kTokens;
    for (int i = 0; i < readouts; ++i) {
      batch.readouts.push_back(batch.rows.size() - readouts + i);
      batch.draws.push_back({i, 40, 1, 1, RandomValues(random_, 1, 0, 1)[0]});
      if (i % 2 == 0) batch.lookups.push_back({i, static_cast<int32_t>(random_() % kTokens)});
    }
    return batch;
  }

  void ExpectForward(const Batch& batch, const StepResult& result) {
    const int rows = batch.rows.size();
    const Table embedded = Read(embedded_, rows);
    const Table normed = Read(normed_, rows);
    const Table activated = Read(activated_, rows);
    const Table projected = Read(projected_, rows);
    EXPECT_TRUE(IsNear(embedded, reference::Embed(batch, table_weights_, 0, 1), bounds_.weight));
    EXPECT_TRUE(IsNear(normed, reference::Norm(embedded, gains_, kEpsilon), bounds_.narrow));
    const Table gates = reference::Linear(normed, gated_weights_);
    EXPECT_TRUE(
        IsNear(activated, reference::Activate(gates, GateActivation::kSilu), 4 * bounds_.product));
    EXPECT_TRUE(
        IsNear(projected, reference::Linear(activated, down_weights_), 2 * bounds_.product));
    Table logits;
    if (!batch.readouts.empty()) {
      logits = Read(logits_, batch.readouts.size());
      const Table gathered = reference::GatherReadouts(batch, projected);
      EXPECT_TRUE(IsNear(logits, reference::Linear(gathered, table_weights_), 2 * bounds_.product));
    }
    ExpectResult(result, batch, logits, kTokens);
  }

  // Runs steps whose rows take the draws of the step before, with as many in flight as are allowed.
  // Then runs them one at a time with the ids written out, which must give the same.
  void ExpectPendingTokens(bool repeatable) {
    std::vector<Batch> batches;
    for (const int rows : {6, 6, 6, 20, 4, 4, 1, 6}) {
      Batch batch = WithQuestions(PlainBatch(rows), rows);
      for (int row = 0; row < rows && !batches.empty(); ++row) {
        if (row == 2) continue;
        batch.rows[row].token = PendingToken(random_() % batches.back().draws.size());
      }
      batches.push_back(batch);
    }
    const auto forward = [&] { Forward(); };
    std::vector<StepResult> results;
    for (size_t submitted = 0; results.size() < batches.size();) {
      const int in_flight = submitted - results.size();
      if (submitted < batches.size() && in_flight < backend_->info().steps_in_flight) {
        Require(backend_->Submit(Batch(batches[submitted++]), forward, repeatable));
      } else {
        results.push_back(Collect());
      }
    }

    for (size_t step = 0; step < batches.size(); ++step) {
      SCOPED_TRACE(testing::Message() << "step " << step);
      for (Row& row : batches[step].rows) {
        if (row.token < 0) row.token = results[step - 1].draws.at(PendingToken(row.token)).token;
      }
      Step(batches[step], forward, repeatable);
      ExpectForward(batches[step], results[step]);
    }
  }

 private:
  const Table table_weights_ = Random(kTokens, kWidth, 0.3F);
  const Table gated_weights_ = RandomWeights(2 * 64, kWidth);
  const Table down_weights_ = RandomWeights(kWidth, 64);
  const std::vector<float> gains_ = RandomValues(random_, kWidth, 0.5, 1.5);
  std::unique_ptr<Matrix> table_, gated_, down_;
  std::unique_ptr<Vector> norm_;
  Buffer embedded_, normed_, activated_, projected_, gathered_, logits_;
};

TEST_P(Steps, AStepMayHaveNoReadouts) {
  for (const int readouts : {0, 2, 0}) {
    const Batch batch = WithQuestions(PlainBatch(9), readouts);
    ExpectForward(batch, Step(batch, [&] { Forward(); }));
  }
}

TEST_P(Steps, PendingTokensAreTheDrawsOfTheStepBefore) { ExpectPendingTokens(false); }

TEST_P(Steps, PendingTokensWorkInRepeatableSteps) { ExpectPendingTokens(true); }

TEST_P(Steps, RepeatableStepsSurviveTheGrowthOfScratchMemory) {
  const auto expect_steps = [&](int listed_pages) {
    for (int step = 0; step < 3; ++step) {
      Batch batch = WithQuestions(PlainBatch(4), 4);
      batch.pages.resize(listed_pages);
      ExpectForward(batch, Step(
                               batch, [&] { Forward(); }, /*repeatable=*/true));
    }
  };
  expect_steps(1);
  expect_steps(200'000);
  const auto larger = Load(RandomWeights(2 * 128, kWidth), {}, /*gated=*/true);
  expect_steps(1);
}

TEST_P(Steps, RepeatableStepsFollowTheirBatch) {
  constexpr int kPages = 90;
  TestLayer layer = NewLayer({.shape = {2, 1, 64}, .query_scale = 0.25}, kPages);
  BatchBuilder builder(kPages, random_);
  const auto expect_step = [&](int readouts) {
    const Batch batch = WithQuestions(builder.Take(), readouts);
    const int rows = batch.rows.size();
    SCOPED_TRACE(testing::Message() << rows << " rows, " << readouts << " read-outs");
    // The rows past these hold NaN, which a padded step must keep out of the cache.
    Write(Random(rows, layer.qkv.columns), layer.qkv);
    Poison(rows, layer.out);
    const Table qkv = Read(layer.qkv, rows);
    const auto forward = [&] {
      backend_->StoreKv(layer.attention, *layer.qkv, *layer.cache);
      backend_->Attend(layer.attention, *layer.qkv, *layer.cache, *layer.out);
      Forward();
    };
    ExpectForward(batch, Step(batch, forward, /*repeatable=*/true));
    layer.reference.StoreKv(batch, qkv);
    EXPECT_TRUE(
        IsNear(Read(layer.out, rows), layer.reference.Attend(batch, qkv), bounds_.attention));
  };

  // The second round repeats the first one's row counts over many more keys.
  Sequence context;
  for (const std::vector<int>& chunks : {std::vector{13, 16}, std::vector{300, 290, 13}}) {
    for (const int chunk : chunks) {
      builder.Extend(context, chunk);
      expect_step(chunk < 20 ? 1 : 0);
    }
    std::vector<Sequence> candidates(19, {context.end()});
    for (const int rows : {16, 16, 16, 11, 19, 3, 17, 1, 16}) {
      builder.Sample(context, std::span(candidates).first(rows));
      expect_step(rows);
    }
    builder.Score(context, std::span(candidates).first(4), 0, std::vector{1, 1, 1, 1});
    expect_step(16);
    builder.Score(context, std::span(candidates).first(5), 3, std::vector{2, 2});
    expect_step(7);
  }
}

INSTANTIATE_TEST_SUITE_P(, Steps, testing::ValuesIn(Subjects()), testing::PrintToStringParamName());

}  // namespace
}  // namespace repartee
