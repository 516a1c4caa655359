#include "src/model/encoder_decoder.h"

#include <algorithm>
#include <random>

#include "absl/strings/str_replace.h"
#include "src/backend/cpu/cpu_backend.h"
#include "src/base/files.h"
#include "src/checkpoint/checkpoint.h"
#include "tests/model/checkpoint_files.h"
#include "tests/model/reference_logits.h"
#include "tests/status_matchers.h"

namespace repartee {
namespace {

using absl::StatusCode;

// The activations of t5-gated pass 100,000.
class EncoderDecoderTest : public testing::TestWithParam<const char*> {
 protected:
  static std::unique_ptr<Backend> Cpu(WeightFormat weights = WeightFormat::kF32) {
    return NewCpuBackend({.weights = weights, .threads = 1}).value();
  }

  std::string folder_ = ModelFixture(GetParam());
  ReferenceLogits reference_ = ReadReferenceLogits(folder_ + "/reference.safetensors").value();
};

INSTANTIATE_TEST_SUITE_P(Fixtures, EncoderDecoderTest, testing::Values("t5-gated", "t5-relu"));

TEST_P(EncoderDecoderTest, HasTheLogitsOfTransformers) {
  EXPECT_OK(CheckFixture(folder_, *Cpu(), 1e-4));
  EXPECT_OK(CheckFixture(folder_, *Cpu(WeightFormat::kBf16), 1e-4));  // As the weights are stored.
}

TEST_P(EncoderDecoderTest, KeepsEveryClearWinnerInInt8) {
  constexpr float kTolerance = 0.2;
  ASSERT_OK_AND_ASSIGN(const std::vector<float> logits,
                       DecoderLogits(folder_, *Cpu(WeightFormat::kInt8), reference_));
  ASSERT_LE(LargestDifference(logits, reference_.logits), kTolerance);
  const size_t vocabulary = logits.size() / reference_.positions.size();
  for (size_t first = 0; first < logits.size(); first += vocabulary) {
    const auto ours = std::span(logits).subspan(first, vocabulary);
    const auto theirs = std::span(reference_.logits).subspan(first, vocabulary);
    EXPECT_NEAR(theirs[std::ranges::max_element(ours) - ours.begin()], std::ranges::max(theirs),
                kTolerance / 4);
  }
}

TEST_P(EncoderDecoderTest, DecodesAsTransformersDoes) {
  const auto backend = Cpu();
  ASSERT_OK_AND_ASSIGN(const auto model, LoadEncoderDecoder(folder_, *backend, 16));
  const std::vector<Source> sources = {{reference_.source, int(reference_.greedy.size())}};
  ASSERT_OK_AND_ASSIGN(std::vector<Output> outputs, DecodeGreedily(*model, sources, {}));
  if (outputs[0].finished) outputs[0].tokens.push_back(Encoder().end);
  EXPECT_EQ(outputs[0].tokens, reference_.greedy);
}

TEST_P(EncoderDecoderTest, GivesEachSourceWhatItGetsAlone) {
  const auto backend = Cpu(WeightFormat::kInt8);
  // A few sources fit at once, so later ones find old keys in their slots.
  ASSERT_OK_AND_ASSIGN(const auto model, LoadEncoderDecoder(folder_, *backend, 8));
  std::mt19937 random(1);
  std::vector<Source> sources(12);
  for (Source& source : sources) {
    source = {Tokens(1 + random() % 40), static_cast<int>(1 + random() % 20)};
    for (Token& token : source.tokens) token = random() % model->config().vocabulary;
  }
  ASSERT_OK_AND_ASSIGN(const std::vector<Output> together, DecodeGreedily(*model, sources, {}));
  for (size_t i = 0; i < sources.size(); ++i) {
    ASSERT_OK_AND_ASSIGN(const auto alone, DecodeGreedily(*model, {&sources[i], 1}, {}));
    EXPECT_EQ(together[i].tokens, alone[0].tokens) << i;
  }
}

TEST_P(EncoderDecoderTest, RefusesWhatDoesNotFitAndStopsWhenAsked) {
  const auto backend = Cpu();
  ASSERT_OK_AND_ASSIGN(const auto model, LoadEncoderDecoder(folder_, *backend, 1));
  const auto decode = [&](int length, int max_output, const std::stop_token& stop = {}) {
    return DecodeGreedily(*model, std::vector<Source>{{Tokens(length, 7), max_output}}, stop);
  };
  EXPECT_TRUE(FailsWith(decode(0, 4), StatusCode::kOutOfRange));
  EXPECT_TRUE(FailsWith(decode(8, 9), StatusCode::kOutOfRange));
  std::stop_source stop;
  stop.request_stop();
  EXPECT_TRUE(FailsWith(decode(8, 8, stop.get_token()), StatusCode::kCancelled));
  EXPECT_OK(decode(8, 8));
}

TEST_F(CheckpointFilesTest, KeepsT5AndChatModelsApart) {
  EXPECT_TRUE(FailsWith(FindCheckpoint(ModelFixture("t5-relu").string()),
                        StatusCode::kInvalidArgument, "this use needs: lamda"));
  EXPECT_TRUE(FailsWith(FindEncoderDecoder(ModelFixture("llama").string()),
                        StatusCode::kInvalidArgument, "this use needs: t5"));
}

TEST_F(CheckpointFilesTest, RefusesAT5FeedForwardThatIsNotImplemented) {
  ASSERT_OK_AND_ASSIGN(const std::string config, ReadFile(ModelFixture("t5-gated/config.json")));
  Write("config.json", absl::StrReplaceAll(config, {{"gated-gelu", "gelu"}}));
  EXPECT_TRUE(FailsWith(FindEncoderDecoder(folder_.string()), StatusCode::kInvalidArgument,
                        "feed_forward_proj"));
}

}  // namespace
}  // namespace repartee
