// ReadOut: logits, draws and lookups.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/backend/operation_test.h"

namespace repartee {
namespace {

constexpr int kWidth = 32;

class ReadOut : public OperationTest {
 protected:
  // Draws from each of `rows` read-outs with a spread of settings, and looks up a few ids.
  Batch Questions(int rows, int token_count, const std::vector<int>& top_ks) {
    Batch batch = PlainBatch(rows + 2);
    batch.readouts.resize(rows);
    std::iota(batch.readouts.begin(), batch.readouts.end(), 2);
    std::uniform_real_distribution<float> uniform(0, 1);
    for (const int top_k : top_ks) {
      for (int row = 0; row < rows; ++row) {
        batch.draws.push_back({row, top_k, 1, 1, uniform(random_)});
        batch.draws.push_back({row, top_k, 0.7F, 1.5F, uniform(random_)});
        // Hot and late, to reach the last of the best.
        batch.draws.push_back({row, top_k, 1, 100, 0.9995F});
      }
    }
    for (int row = rows - 1; row >= 0; --row) {
      for (const int token : {0, token_count - 1, static_cast<int>(random_() % token_count)}) {
        batch.lookups.push_back({row, token});
      }
    }
    return batch;
  }

  // Returns the step's result, having checked it, and leaves the logits in `logits_`.
  StepResult Ask(const Batch& batch, const Table& hidden, const Table& weights, int token_count) {
    const auto head = Load(weights);
    const Buffer in = NewBuffer(hidden.columns, Precision::kNarrow, RowSet::kReadouts);
    const Buffer logits = NewBuffer(weights.rows, Precision::kWide, RowSet::kReadouts);
    Write(hidden, in);
    Poison(hidden.rows, logits);
    StepResult result =
        Step(batch, [&] { backend_->ReadOut(*in, *head, 0, token_count, *logits); });
    logits_ = Read(logits, hidden.rows);
    ExpectResult(result, batch, logits_, token_count);
    return result;
  }

  void ExpectRandomHead(int rows, int tokens, int width, const std::vector<int>& top_ks) {
    SCOPED_TRACE(testing::Message() << rows << " rows of " << tokens << " logits");
    const Table hidden = Random(rows, width, 2);
    const Table weights = RandomWeights(tokens, width);
    Ask(Questions(rows, tokens, top_ks), hidden, weights, tokens);
    EXPECT_TRUE(IsNear(logits_, reference::Linear(hidden, weights), bounds_.product));
  }

  Table logits_;
};

TEST_P(ReadOut, DrawsAndLooksUp) {
  ExpectRandomHead(1, 1000, kWidth, {40});
  ExpectRandomHead(kLimits.readouts, 333, 72, {5, 40});
}

TEST_P(ReadOut, TakesAnyTopK) {
  ExpectRandomHead(2, 4099, kWidth, {1, 2, 31, 32, 33, 40, 64, 100, 255, kMaxTopK});
}

TEST_P(ReadOut, TakesATopKAboveTheVocabulary) {
  ExpectRandomHead(2, 37, kWidth, {36, 37, 38, kMaxTopK});
}

TEST_P(ReadOut, TakesALargeVocabulary) {
  if (GetParam().loads_slowly) GTEST_SKIP() << "loading this many rows would take too long";
  ExpectRandomHead(2, 151'936, 8, {40, kMaxTopK});
}

TEST_P(ReadOut, GreedyAndNarrowDrawsGiveTheLargestLogit) {
  Batch batch = Questions(1, 500, {});
  batch.draws = {{0, 40, 1, 0, 0.9F},
                 {0, 40, 1, 1e-40F, 0.9F},
                 {0, 1, 1, 1, 0.9F},
                 {0, 40, 1e-6F, 1, 0.9F},
                 {0, 40, 1, 1, 0}};
  const StepResult result = Ask(batch, Random(1, kWidth), RandomWeights(500, kWidth), 500);
  const auto largest = std::ranges::max_element(logits_.values) - logits_.values.begin();
  for (const Drawn& drawn : result.draws) EXPECT_EQ(drawn.token, largest);
}

TEST_P(ReadOut, BreaksTiesByTokenId) {
  // Few distinct rows, so that every cut among the best falls inside a tie.
  for (const int distinct : {3, 100}) {
    const Table choices = RandomWeights(distinct, kWidth);
    Table weights(3000, kWidth);
    for (int token = 0; token < weights.rows; ++token) {
      std::ranges::copy(choices[random_() % distinct], weights[token].begin());
    }
    Ask(Questions(2, 3000, {1, 40, kMaxTopK}), Random(2, kWidth), weights, 3000);
  }
}

TEST_P(ReadOut, FlatLogitsGiveTheFirstIds) {
  Batch batch = Questions(1, 5000, {});
  batch.draws = {{0, 40, 1, 1, 0.99F}, {0, kMaxTopK, 1, 1, 0.999F}, {0, 40, 1, 0, 0.5F}};
  const StepResult result = Ask(batch, Table(1, kWidth), RandomWeights(5000, kWidth), 5000);
  EXPECT_EQ(result.draws.at(0).token, 39);
  EXPECT_EQ(result.draws.at(1).token, kMaxTopK - 1);
  EXPECT_EQ(result.draws.at(2).token, 0);
}

TEST_P(ReadOut, FindsTheBestWhereverTheyLie) {
  // Logits that rise or fall with the id, all far above or all far below zero.
  Table weights(4500, kWidth);
  for (int token = 0; token < weights.rows; ++token) {
    weights[token][0] = 1;
    weights[token][1] = static_cast<float>(token) / weights.rows;
  }
  Table hidden(4, kWidth);
  for (int row = 0; row < 4; ++row) {
    hidden[row][0] = row < 2 ? 120 : -120;
    hidden[row][1] = row % 2 == 0 ? 20 : -20;
  }
  Ask(Questions(4, 4500, {40, kMaxTopK}), hidden, weights, 4500);
}

TEST_P(ReadOut, LeavesOutThePaddingOfTheVocabulary) {
  const Table hidden = Random(1, kWidth);
  Table weights = RandomWeights(320, kWidth);
  // The padding would win every draw.
  for (int token = 301; token < 320; ++token) std::ranges::copy(hidden[0], weights[token].begin());
  Ask(Questions(1, 301, {1, 40, kMaxTopK}), hidden, weights, 301);
}

TEST_P(ReadOut, ARowOfNanGivesValidIdsAndSparesTheOthers) {
  Table hidden = Random(3, kWidth);
  hidden[1][5] = kNan;
  const StepResult result = Ask(Questions(3, 700, {40}), hidden, RandomWeights(700, kWidth), 700);
  for (int row = 0; row < 3; ++row) {
    EXPECT_EQ(std::isnan(result.draws.at(3 * row).log_probability), row == 1) << "row " << row;
  }
}

TEST_P(ReadOut, TakesOnlyDrawsOrOnlyLookups) {
  const Table weights = RandomWeights(200, kWidth);
  Ask(Questions(3, 200, {}), Random(3, kWidth), weights, 200);
  Batch batch = Questions(3, 200, {40});
  batch.lookups.clear();
  batch.draws.resize(4);  // The last row has no question at all.
  Ask(batch, Random(3, kWidth), weights, 200);
}

TEST_P(ReadOut, AnswersAsManyQuestionsAsItsLimitsAllow) {
  Batch batch = Questions(1, 300, {});
  batch.lookups.clear();
  for (int i = 0; i < kLimits.draws; ++i) batch.draws.push_back({0, 40, 1, 1, i * 0.004F});
  for (int i = 0; i < kLimits.lookups; ++i) batch.lookups.push_back({0, i});
  Ask(batch, Random(1, kWidth), RandomWeights(300, kWidth), 300);
}

INSTANTIATE_TEST_SUITE_P(, ReadOut, testing::ValuesIn(Subjects()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace repartee
