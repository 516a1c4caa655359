// The operations that treat each row by itself.
#include "tests/backend/operation_test.h"

namespace repartee {
namespace {

struct Product {
  int rows;
  int outputs;
  int inputs;
  bool bias = false;
};

std::string Describe(const Product& product) {
  return (testing::Message() << product.rows << " rows, " << product.outputs << " outputs, "
                             << product.inputs << " inputs" << (product.bias ? ", bias" : ""))
      .GetString();
}

class Dense : public OperationTest {
 protected:
  void ExpectEmbed(int rows, int width, int first_token, int shard_size, float scale) {
    const Table weights = Random(shard_size, width);
    const auto table = Load(weights);
    const Buffer out = NewBuffer(width, Precision::kWide);
    Batch batch = PlainBatch(rows);
    // Counts up from just below the shard, through both of its ends.
    const int lowest = std::max(first_token - 2, 0);
    for (Row& row : batch.rows) row.token = lowest + row.position % (shard_size + 4);
    Poison(rows, out);
    Step(batch, [&] { backend_->Embed(*table, first_token, scale, *out); });
    EXPECT_TRUE(IsNear(Read(out, rows), reference::Embed(batch, weights, first_token, scale),
                       bounds_.weight));
  }

  void ExpectAddNorm(int rows, int width, bool add, float deviation = 1) {
    SCOPED_TRACE(testing::Message() << rows << " rows of " << width);
    constexpr float kEpsilon = 1e-5F;
    const Table before = Random(rows, width, deviation);
    const Table change = Random(rows, width, deviation);
    const std::vector<float> gains = RandomValues(random_, width, 0.5, 1.5);
    const auto weight = Load(gains);
    const Buffer residual = NewBuffer(width, Precision::kWide);
    const Buffer update = NewBuffer(width, Precision::kWide);
    const Buffer out = NewBuffer(width, Precision::kNarrow);
    Write(before, residual);
    Write(change, update);
    Poison(rows, out);
    Step(PlainBatch(rows),
         [&] { backend_->AddNorm(add ? &*update : nullptr, *residual, *weight, kEpsilon, *out); });
    const Table sum = add ? reference::Add(before, change) : before;
    EXPECT_TRUE(IsNear(Read(residual, rows), sum, kWideBound));
    EXPECT_TRUE(IsNear(Read(out, rows), reference::Norm(sum, gains, kEpsilon), bounds_.narrow));
  }

  std::vector<float> BiasOf(const Product& product) {
    return RandomValues(random_, product.bias ? product.outputs : 0, -1, 1);
  }

  void ExpectLinear(const Product& product) {
    SCOPED_TRACE(Describe(product));
    const Table values = Random(product.rows, product.inputs);
    const Table weights = RandomWeights(product.outputs, product.inputs);
    const std::vector<float> bias = BiasOf(product);
    const auto matrix = Load(weights, bias);
    const Buffer in = NewBuffer(product.inputs, Precision::kNarrow);
    const Buffer wide = NewBuffer(product.outputs, Precision::kWide);
    const Buffer narrow = NewBuffer(product.outputs, Precision::kNarrow);
    Write(values, in);
    Poison(product.rows, wide);
    Poison(product.rows, narrow);
    Step(PlainBatch(product.rows), [&] {
      backend_->Linear(*in, *matrix, *wide);
      backend_->Linear(*in, *matrix, *narrow);
    });
    const Table expected = reference::Linear(values, weights, bias);
    EXPECT_TRUE(IsNear(Read(wide, product.rows), expected, bounds_.product));
    EXPECT_TRUE(IsNear(Read(narrow, product.rows), expected, bounds_.product));
  }

  // `product.outputs` counts gates and what they scale together.
  void ExpectLinearActivate(const Product& product, GateActivation activation,
                            float deviation = 1) {
    SCOPED_TRACE(Describe(product));
    const Table values = Random(product.rows, product.inputs, deviation);
    const Table weights = RandomWeights(product.outputs, product.inputs);
    const std::vector<float> bias = BiasOf(product);
    const auto matrix = Load(weights, bias, /*gated=*/true);
    const Buffer in = NewBuffer(product.inputs, Precision::kNarrow);
    const Buffer out = NewBuffer(product.outputs / 2, Precision::kNarrow);
    Write(values, in);
    Poison(product.rows, out);
    Step(PlainBatch(product.rows),
         [&] { backend_->LinearActivate(*in, *matrix, activation, *out); });
    // Two products meet in each result, and a large one magnifies the other's error.
    EXPECT_TRUE(IsNear(Read(out, product.rows),
                       reference::Activate(reference::Linear(values, weights, bias), activation),
                       4 * bounds_.product));
  }
};

TEST_P(Dense, EmbedReadsAWholeTable) { ExpectEmbed(50, 64, 0, 50, 1); }

TEST_P(Dense, EmbedScales) {
  ExpectEmbed(1, 72, 0, 33, 8.5F);
  ExpectEmbed(19, 2568, 0, 19, 0.25F);
}

TEST_P(Dense, EmbedGivesZerosOutsideItsShard) { ExpectEmbed(45, 136, 100, 37, 2); }

TEST_P(Dense, AMatrixThatLoadsInPiecesArrivesWhole) {
  constexpr int kWidth = 8192;
  const Table weights = Random(2100, kWidth);
  const auto table = Load(weights);
  const Buffer out = NewBuffer(kWidth, Precision::kWide);
  Batch batch = PlainBatch(22);
  for (Row& row : batch.rows) row.token = std::min(100 * row.position, weights.rows - 1);
  Step(batch, [&] { backend_->Embed(*table, 0, 1, *out); });
  EXPECT_TRUE(IsNear(Read(out, 22), reference::Embed(batch, weights, 0, 1), bounds_.weight));
}

TEST_P(Dense, AddNormAddsThenNormalises) {
  ExpectAddNorm(1, 64, true);
  ExpectAddNorm(17, 72, true);
  ExpectAddNorm(130, 136, true);
  ExpectAddNorm(5, 2568, true);
  ExpectAddNorm(2, 8192, true);
}

TEST_P(Dense, AddNormWithNoUpdateKeepsTheResidual) { ExpectAddNorm(7, 576, false); }

TEST_P(Dense, AddNormUsesItsEpsilon) { ExpectAddNorm(3, 64, true, 1e-3F); }

TEST_P(Dense, LinearTakesAnyNumberOfRows) {
  for (const int rows : {1, 2, 7, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 257, 300}) {
    ExpectLinear({rows, 48, 128, rows % 2 == 0});
  }
}

TEST_P(Dense, LinearTakesAnyNumberOfOutputs) {
  for (const int outputs : {17, 31, 63, 65, 130, 257}) {
    for (const int rows : {3, 40, 140}) ExpectLinear({rows, outputs, 64, rows != 40});
  }
}

TEST_P(Dense, LinearTakesAnyMultipleOfEightInputs) {
  for (const int inputs : {8, 24, 72, 120, 200, 520}) {
    for (const int rows : {5, 33, 131}) ExpectLinear({rows, 40, inputs, rows == 5});
  }
}

TEST_P(Dense, LinearSumsALongInnerDimension) {
  ExpectLinear({16, 32, 16384, true});
  ExpectLinear({35, 33, 4104});
}

TEST_P(Dense, LinearActivateAppliesEitherActivation) {
  for (const GateActivation activation : {GateActivation::kGeluTanh, GateActivation::kSilu}) {
    ExpectLinearActivate({1, 2 * 64, 64}, activation);
    ExpectLinearActivate({16, 2 * 136, 200, true}, activation);
    ExpectLinearActivate({33, 2 * 72, 72}, activation);
    ExpectLinearActivate({100, 2 * 40, 128}, activation);
    ExpectLinearActivate({140, 2 * 72, 64, true}, activation);
    ExpectLinearActivate({4, 2 * 40, 4104}, activation);
  }
}

TEST_P(Dense, LinearActivateSurvivesGatesThatOverflowAnExponential) {
  ExpectLinearActivate({4, 2 * 64, 64}, GateActivation::kGeluTanh, 100);
  ExpectLinearActivate({4, 2 * 64, 64}, GateActivation::kSilu, 100);
}

TEST_P(Dense, GatherReadoutsCopiesTheListedRows) {
  Batch batch = PlainBatch(70);
  batch.readouts = {0, 3, 4, 17, 64, 69};
  for (const Precision precision : {Precision::kWide, Precision::kNarrow}) {
    for (const int width : {72, 2568}) {
      const Buffer all = NewBuffer(width, precision);
      const Buffer readouts = NewBuffer(width, precision, RowSet::kReadouts);
      Write(Random(70, width), all);
      Poison(6, readouts);
      Step(batch, [&] { backend_->GatherReadouts(*all, *readouts); });
      EXPECT_TRUE(IsNear(Read(readouts, 6), reference::GatherReadouts(batch, Read(all, 70)), 0));
    }
  }
}

TEST_P(Dense, OperationsOnReadoutBuffersCoverTheReadoutRows) {
  Batch batch = PlainBatch(40);
  batch.readouts = {1, 20, 39};
  const Table values = Random(3, 64);
  const Table weights = RandomWeights(48, 64);
  const std::vector<float> gains(64, 1);
  const auto matrix = Load(weights);
  const auto weight = Load(gains);
  const Buffer residual = NewBuffer(64, Precision::kWide, RowSet::kReadouts);
  const Buffer normed = NewBuffer(64, Precision::kNarrow, RowSet::kReadouts);
  const Buffer out = NewBuffer(48, Precision::kWide, RowSet::kReadouts);
  Write(values, residual);
  Poison(3, out);
  Step(batch, [&] {
    backend_->AddNorm(nullptr, *residual, *weight, 0, *normed);
    backend_->Linear(*normed, *matrix, *out);
  });
  EXPECT_TRUE(IsNear(Read(out, 3), reference::Linear(reference::Norm(values, gains, 0), weights),
                     bounds_.product));
}

TEST_P(Dense, AllReduceOfOneRankChangesNothing) {
  const Table values = Random(5, 72);
  const Buffer buffer = NewBuffer(72, Precision::kWide);
  Write(values, buffer);
  Step(PlainBatch(5), [&] { backend_->AllReduce(*buffer); });
  EXPECT_TRUE(IsNear(Read(buffer, 5), values, 0));
}

INSTANTIATE_TEST_SUITE_P(, Dense, testing::ValuesIn(Subjects()), testing::PrintToStringParamName());

}  // namespace
}  // namespace repartee
