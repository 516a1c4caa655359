#include "src/model/transformer.h"

#include <atomic>
#include <cmath>
#include <map>
#include <numeric>
#include <random>

#include "src/backend/cpu/cpu_backend.h"
#include "src/checkpoint/checkpoint.h"
#include "tests/backend/batches.h"
#include "tests/model/checkpoint_files.h"
#include "tests/model/reference_logits.h"
#include "tests/model/thread_ranks.h"
#include "tests/status_matchers.h"

namespace repartee {
namespace {

using Values = std::vector<float>;

constexpr int kPages = 32;
constexpr int kVocabulary = 320;
constexpr float kRounding = 1e-4F;

std::unique_ptr<Backend> Cpu(Communicator& ranks = SoleRank()) {
  return NewCpuBackend({.weights = WeightFormat::kF32, .threads = 1, .ranks = &ranks}).value();
}

// Passes each row that is read through `edit`.
class EditedWeights final : public WeightSource {
 public:
  using Edit = std::function<absl::Status(const TensorSpec&, int64_t row, std::span<float>)>;
  EditedWeights(const WeightSource& weights, Edit edit)
      : weights_(weights), edit_(std::move(edit)) {}

  absl::Status Read(const TensorSpec& tensor, Range rows, Range columns,
                    float* values) const override {
    RETURN_IF_ERROR(weights_.Read(tensor, rows, columns, values));
    for (int64_t row = 0; row < rows.count; ++row) {
      RETURN_IF_ERROR(
          edit_(tensor, rows.first + row, std::span(values + row * columns.count, columns.count)));
    }
    return absl::OkStatus();
  }

 private:
  const WeightSource& weights_;
  Edit edit_;
};

class TransformerTest : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    ASSERT_OK_AND_ASSIGN(const Checkpoint checkpoint, FindCheckpoint(folder_.string()));
    config_ = checkpoint.config;
    ASSERT_OK_AND_ASSIGN(weights_, OpenWeights(checkpoint));
    ASSERT_OK_AND_ASSIGN(reference_, ReadReferenceLogits(folder_ / "reference.safetensors"));
  }

  absl::StatusOr<std::unique_ptr<Transformer>> Load(const WeightSource& weights,
                                                    int token_count = 0) {
    return Transformer::Load(config_, weights, *backend_,
                             {.pages = kPages, .token_count = token_count});
  }

  // The logits at `positions`, from a model of its own.
  absl::StatusOr<Values> Alone(const WeightSource& weights, const Tokens& tokens,
                               const std::vector<int>& positions, int chunk = 100) const {
    const auto backend = Cpu();
    ASSIGN_OR_RETURN(const auto model,
                     Transformer::Load(config_, weights, *backend, {.pages = kPages}));
    return SequenceLogits(*model, *backend, tokens, positions, chunk);
  }

  const std::filesystem::path folder_ = ModelFixture(GetParam());
  const std::unique_ptr<Backend> backend_ = Cpu();
  ModelConfig config_;
  std::unique_ptr<WeightSource> weights_;
  ReferenceLogits reference_;
};

INSTANTIATE_TEST_SUITE_P(Fixtures, TransformerTest, testing::ValuesIn(kModelFixtures));

TEST_P(TransformerTest, MatchesTransformersAtEachRankCount) {
  ASSERT_GT(RankCounts(config_).size(), 1);
  for (const int count : RankCounts(config_)) {
    EXPECT_OK(RunOnThreadRanks(
        count,
        [&](Communicator& ranks) { return CheckFixture(folder_, *Cpu(ranks), kRounding, ranks); }))
        << count << " ranks";
  }
}

TEST_P(TransformerTest, ChunkedEqualsWhole) {
  const Tokens tokens(reference_.tokens.begin(), reference_.tokens.begin() + 90);
  const std::vector<int> positions = {0, 15, 16, 50, 86, 89};
  ASSERT_OK_AND_ASSIGN(const Values whole, Alone(*weights_, tokens, positions));
  for (const int chunk : {1, 7, 16}) {
    ASSERT_OK_AND_ASSIGN(const Values chunked, Alone(*weights_, tokens, positions, chunk));
    EXPECT_EQ(LargestDifference(chunked, whole), 0) << chunk;
  }
}

// The tokens that a row sees, in order, given the token in each slot.
Tokens SeenBy(const Batch& batch, int row, const std::map<int, Token>& slots) {
  Tokens tokens;
  for (const Span& span : batch.spans) {
    if (row < span.first_row || row >= span.first_row + span.row_count) continue;
    const int keys = std::min(span.key_count, batch.rows[row].position - span.first_position + 1);
    for (int key = 0; key < keys; ++key) {
      tokens.push_back(slots.at(KeySlot(batch.pages.data(), span.first_entry + key)));
    }
  }
  return tokens;
}

TEST_P(TransformerTest, ForkedCandidatesAndJointProbesEqualSeparateSequences) {
  ASSERT_OK_AND_ASSIGN(const auto model, Load(*weights_));
  std::mt19937 random(1);
  BatchBuilder builder(kPages, random);
  std::map<int, Token> slots;
  const auto step = [&](bool checked) {
    Batch batch = builder.Take();
    for (Row& row : batch.rows) {
      slots[row.slot] = row.token = random() % kVocabulary;
      if (checked) batch.readouts.push_back(batch.readouts.size());
    }
    ASSERT_OK_AND_ASSIGN(const Values logits, StepLogits(*model, *backend_, batch));
    for (const int row : batch.readouts) {
      ASSERT_OK_AND_ASSIGN(const Values alone,
                           Alone(*weights_, SeenBy(batch, row, slots), {batch.rows[row].position}));
      EXPECT_LE(LargestDifference(std::span(logits).subspan(row * kVocabulary, kVocabulary), alone),
                kRounding);
    }
  };

  Sequence context;
  builder.Extend(context, 37);
  step(false);
  std::vector<Sequence> candidates(3, {.first_position = context.end()});
  for (int token = 0; token <= kPageSize; ++token) {
    builder.Sample(context, candidates);
    step(token % kPageSize == 0);
  }
  builder.Score(context, candidates, 1, std::array{1, 2, 1});
  step(true);
}

TEST_P(TransformerTest, PaddingRowsAreNeitherDrawnNorCounted) {
  constexpr int kTokens = 300;
  const EditedWeights padded(*weights_,
                             [](const TensorSpec& tensor, int64_t row, std::span<float> values) {
                               if (tensor.rows == kVocabulary && row >= kTokens) {
                                 for (float& value : values) value *= 16;
                               }
                               return absl::OkStatus();
                             });
  ASSERT_OK_AND_ASSIGN(const auto model, Load(padded, kTokens));
  Tokens tokens(100);
  std::iota(tokens.begin(), tokens.end(), 0);
  Batch batch = SequenceBatch(tokens, 0, tokens.size());
  for (const int row : tokens) {
    batch.readouts.push_back(row);
    batch.lookups.push_back({row, kTokens - 1});
    for (const float uniform : {0.0F, 0.3F, 0.6F, 0.9F})
      batch.draws.push_back({row, 40, 1, 1, uniform});
  }
  ASSERT_OK(model->Submit(batch));
  ASSERT_OK_AND_ASSIGN(const StepResult result, model->Collect());
  for (const Drawn& drawn : result.draws) EXPECT_LT(drawn.token, kTokens);

  ASSERT_OK_AND_ASSIGN(const Values logits, Alone(padded, tokens, tokens));
  int led_by_padding = 0;
  for (const int row : tokens) {
    const float* all = &logits[row * kVocabulary];
    led_by_padding += std::max_element(all, all + kVocabulary) >= all + kTokens;
    double total = 0;
    for (int token = 0; token < kTokens; ++token) total += std::exp(all[token]);
    EXPECT_NEAR(result.lookups[row], all[kTokens - 1] - std::log(total), kRounding);
  }
  EXPECT_GT(led_by_padding, 50);
  EXPECT_TRUE(FailsWith(Load(*weights_, kVocabulary + 1), absl::StatusCode::kInvalidArgument,
                        "321 tokens"));
}

TEST_P(TransformerTest, ActivationsBeyondTheRangeOfFloat16AreHarmless) {
  const EditedWeights scaled(*weights_,
                             [](const TensorSpec& tensor, int64_t, std::span<float> values) {
                               for (float& value : values) {
                                 if (tensor.part == Part::kUp) value *= 0x1p17F;
                                 if (tensor.part == Part::kDown && !tensor.is_bias)
                                   value *= 0x1p-17F;
                               }
                               return absl::OkStatus();
                             });
  ASSERT_OK_AND_ASSIGN(const Values logits, Alone(scaled, reference_.tokens, reference_.positions));
  EXPECT_LE(LargestDifference(logits, reference_.logits), kRounding);
}

TEST_P(TransformerTest, EachRankReadsOnlyItsShardAndATiedTableOnce) {
  const int ranks = RankCounts(config_).back();
  std::array<std::atomic<int64_t>, 16> read{};
  const EditedWeights counted(*weights_,
                              [&](const TensorSpec& tensor, int64_t, std::span<float> values) {
                                if (IsMatrix(tensor))
                                  read.at(static_cast<int>(tensor.part)) += values.size();
                                return absl::OkStatus();
                              });
  ASSERT_OK(
      Transformer::Load(config_, counted, *backend_, {.pages = 1, .rank = 1, .ranks = ranks}));
  std::array<int64_t, 16> expected{};
  for (const TensorSpec& tensor : Manifest(config_)) {
    const bool by_kv_head = tensor.part == Part::kKey || tensor.part == Part::kValue;
    if (!IsMatrix(tensor)) continue;
    expected.at(static_cast<int>(tensor.part)) +=
        tensor.rows * tensor.columns / (by_kv_head ? std::min(ranks, config_.kv_heads) : ranks);
  }
  for (size_t part = 0; part < read.size(); ++part) EXPECT_EQ(read[part], expected[part]) << part;
}

TEST_P(TransformerTest, AFailedReadFailsTheLoad) {
  const EditedWeights failing(*weights_, [](const TensorSpec& tensor, int64_t, std::span<float>) {
    const bool fails = tensor.part == Part::kUp && !tensor.is_bias;
    return fails ? absl::DataLossError("cut short") : absl::OkStatus();
  });
  EXPECT_TRUE(FailsWith(Load(failing), absl::StatusCode::kDataLoss, "cut short"));
}

TEST(RandomModelTest, HasVariedLogitsThatAgreeAcrossRankCounts) {
  Tokens tokens(60);
  std::iota(tokens.begin(), tokens.end(), 0);
  std::map<int, Values> logits;
  for (const int count : {1, 2, 4}) {
    ASSERT_OK(RunOnThreadRanks(count, [&](Communicator& ranks) -> absl::Status {
      const auto backend = Cpu(ranks);
      ASSIGN_OR_RETURN(const auto model, LoadModel("random:lamda-tiny", *backend, kPages, ranks));
      ASSIGN_OR_RETURN(const Values own, SequenceLogits(*model, *backend, tokens, tokens));
      if (ranks.rank() == count - 1) logits[count] = own;
      return absl::OkStatus();
    }));
    EXPECT_LE(LargestDifference(logits[count], logits[1]), kRounding);
  }
  const Values& all = logits[1];
  EXPECT_NEAR(std::sqrt(std::inner_product(all.begin(), all.end(), all.begin(), 0.0) / all.size()),
              2, 0.4);
  int echoes = 0;
  for (const Token token : tokens) {
    const float* row = &all[token * kVocabulary];
    echoes += std::max_element(row, row + kVocabulary) == row + token;
  }
  EXPECT_LT(echoes, 6);
}

}  // namespace
}  // namespace repartee
