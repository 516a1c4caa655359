// The operations on attribute rows.
#include "tests/backend/operation_test.h"

namespace repartee {
namespace {

constexpr float kEpsilon = 1e-5F;

class Attributes : public OperationTest {
 protected:
  Batch RandomBatch(int token_rows, int attributes) {
    Batch batch = PlainBatch(token_rows + attributes);
    for (int i = 0; i < attributes; ++i) batch.attributes.push_back(random_() % kAttributes);
    return batch;
  }
};

// Rows of tokens, then of attributes. Steps of about one size recur, and so are replayed.
constexpr std::pair<int, int> kSteps[] = {{5, 4}, {6, 3}, {9, 0}, {2, 9},  {7, 0},
                                          {0, 1}, {0, 4}, {0, 2}, {16, 19}};

TEST_P(Attributes, EmbedReplacesOnlyTheirRows) {
  const Table embeddings = Random(kAttributes, 520);
  const auto table = Load(embeddings.values);
  const Buffer out = NewBuffer(embeddings.columns, Precision::kWide);
  for (const auto& [token_rows, attributes] : kSteps) {
    const Batch batch = RandomBatch(token_rows, attributes);
    Table expected = Random(token_rows + attributes, out.columns);
    Write(expected, out);
    Step(
        batch, [&] { backend_->EmbedAttributes(*table, *out); }, /*repeatable=*/true);
    for (int i = 0; i < attributes; ++i) {
      std::ranges::copy(embeddings[batch.attributes[i]], expected[token_rows + i].begin());
    }
    EXPECT_EQ(Read(out, expected.rows).values, expected.values);
  }
}

TEST_P(Attributes, LowRankUpdatesOnlyTheirLeadingColumns) {
  for (const auto& [outputs, inputs, rank, columns, precision] :
       {std::tuple{24, 8, 16, 40, Precision::kNarrow},
        {520, 264, 48, 520, Precision::kWide},
        {64, 64, LowRankSource::kMaxRank, 64, Precision::kWide}}) {
    const Table a = RandomWeights(rank, inputs);
    const Table b = RandomWeights(outputs, rank);
    const auto update = backend_->LoadLowRank({outputs, inputs, rank, a.values, b.values});
    Require(update.status());
    const Buffer in = NewBuffer(inputs, Precision::kNarrow);
    const Buffer out = NewBuffer(columns, precision);
    for (const auto& [token_rows, attributes] : {std::pair{3, 0}, {0, 1}, {5, 11}}) {
      SCOPED_TRACE(testing::Message() << "rank " << rank << ", " << attributes << " attributes");
      const int rows = token_rows + attributes;
      Write(Random(rows, inputs), in);
      Write(Random(rows, columns), out);
      const Table before = Read(out, rows);
      Step(RandomBatch(token_rows, attributes), [&] { backend_->AddLowRank(*in, **update, *out); });

      const Table change = reference::Linear(reference::Linear(Read(in, rows), a), b);
      Table expected = before;
      for (int row = token_rows; row < rows; ++row) {
        for (int i = 0; i < outputs; ++i) expected[row][i] += change[row][i];
      }
      const Table after = Read(out, rows);
      EXPECT_TRUE(
          IsNear(after, expected, precision == Precision::kWide ? kWideBound : bounds_.narrow));
      EXPECT_TRUE(std::equal(after[0].begin(), after[0].begin() + after.Offset(token_rows),
                             before[0].begin()));
    }
  }
}

TEST_P(Attributes, RatingsComeBackBesideLookups) {
  constexpr int kWidth = 520;
  constexpr int kTokens = 32;
  const Table heads = RandomWeights(kAttributes, kWidth);
  const std::vector<float> biases = RandomValues(random_, kAttributes, -1, 1);
  const auto head = Load(heads.values);
  const auto bias = Load(biases);
  const auto vocabulary = Load(RandomWeights(kTokens, kWidth));
  const Buffer update = NewBuffer(kWidth, Precision::kWide);
  const Buffer residual = NewBuffer(kWidth, Precision::kWide);
  const Buffer normed = NewBuffer(kWidth, Precision::kNarrow, RowSet::kReadouts);
  const Buffer logits = NewBuffer(kTokens, Precision::kWide, RowSet::kReadouts);
  const auto forward = [&] {
    backend_->RateAttributes(*update, *residual, *head, *bias, kEpsilon);
    backend_->ReadOut(*normed, *vocabulary, 0, kTokens, *logits);
  };
  for (const auto& [token_rows, attributes] : kSteps) {
    Batch batch = RandomBatch(token_rows, attributes);
    if (token_rows > 0) batch.readouts = {0};
    for (int token = 0; token < token_rows; ++token) batch.lookups.push_back({0, token});
    // Small enough for epsilon to count.
    const Table change = Random(token_rows + attributes, kWidth, 0.01F);
    const Table before = Random(token_rows + attributes, kWidth, 0.01F);
    Write(change, update);
    Write(before, residual);
    Write(Random(1, kWidth), normed);
    const StepResult result = Step(batch, forward, /*repeatable=*/true);

    const Table x = reference::Add(before, change);
    const Table all = reference::Linear(reference::Norm(x, std::vector<float>(kWidth, 1), kEpsilon),
                                        heads, biases);
    ASSERT_EQ(result.ratings.size(), attributes);
    for (int i = 0; i < attributes; ++i) {
      EXPECT_NEAR(result.ratings[i], all[token_rows + i][batch.attributes[i]], 10 * kWideBound);
    }
    ExpectResult(result, batch, Read(logits, 1), kTokens);
  }
}

INSTANTIATE_TEST_SUITE_P(, Attributes, testing::ValuesIn(Subjects()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace repartee
