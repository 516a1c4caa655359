// Whole models on the CUDA back end, real or emulated.
#include "src/backend/cuda/cuda_backend.h"
#include "tests/backend/subject.h"
#include "tests/cuda/turn.h"
#include "tests/model/reference_logits.h"
#include "tests/status_matchers.h"

namespace repartee {
namespace {

class CudaModel : public testing::TestWithParam<Subject> {
 protected:
  void SetUp() override {
    if (const absl::Status found = GetParam().find_device(); !found.ok()) {
      GTEST_SKIP() << found.message();
    }
  }

  const WeightFormat weights_ = GetParam().weights;
};

TEST_P(CudaModel, LogitsMatchTheReferences) {
  for (const std::string fixture : kModelFixtures) {
    ASSERT_OK_AND_ASSIGN(const auto backend,
                         NewCudaBackend({.weights = weights_, .limits = StepLimits{}}));
    const std::filesystem::path folder = FixtureFolder(fixture);
    ASSERT_OK_AND_ASSIGN(const float error,
                         LogitError(folder, folder / "reference.safetensors", *backend));
    EXPECT_LE(error, ToleranceOf(weights_)) << fixture;
    RecordProperty(fixture, std::to_string(error));
  }
}

TEST_P(CudaModel, ATurnMatchesTheCpu) {
  for (const std::string fixture : {"lamda", "qwen3", "llama"}) {
    const auto start = [&](Device device, WeightFormat weights) {
      const RuntimeOptions options = SmallRuntime(fixture, device, weights);
      return StartRuntime(fixture == "llama" ? WithAdapter(options) : options);
    };
    ASSERT_OK_AND_ASSIGN(const auto cpu, start(Device::kCpu, WeightFormat::kF32));
    ASSERT_OK_AND_ASSIGN(const auto gpu, start(Device::kCuda, weights_));
    // The second turn finds its prompt in the cache, and its steps already recorded.
    for (const std::string turn : {"_cold", "_warm"}) {
      ASSERT_OK_AND_ASSIGN(const float difference, TurnDifference(*gpu, *cpu));
      EXPECT_LE(difference, ToleranceOf(weights_)) << fixture << turn;
      RecordProperty(fixture + turn, std::to_string(difference));
    }
  }
}

TEST_P(CudaModel, AnAdaptersRatingsMatchTheReferences) {
  for (const std::string fixture : kAdapterFixtures) {
    ASSERT_OK_AND_ASSIGN(const auto gpu,
                         StartRuntime(WithAdapter(SmallRuntime(fixture, Device::kCuda, weights_))));
    ASSERT_OK_AND_ASSIGN(const float error, RatingError(gpu->engine(), FixtureFolder(fixture)));
    EXPECT_LE(error, ToleranceOf(weights_)) << fixture;
    RecordProperty(fixture, std::to_string(error));
  }
}

TEST_P(CudaModel, AutoPicksTheGpu) {
  ASSERT_OK_AND_ASSIGN(const auto runtime,
                       StartRuntime(SmallRuntime("llama-biased", Device::kAuto, weights_)));
  EXPECT_THAT(runtime->info().device.description, testing::HasSubstr("(sm_"));
}

TEST_P(CudaModel, AModelTooLargeForTheGpuFailsWithBothNumbers) {
  RuntimeOptions options = SmallRuntime("lamda", Device::kAuto, weights_);
  options.model = "random:lamda-137b";
  options.cache_tokens = 1 << 20;
  const absl::Status status = StartRuntime(options).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kResourceExhausted);
  EXPECT_THAT(std::string(status.message()),
              testing::ContainsRegex("needs [0-9.]+ GiB.* [0-9.]+ GiB is free"));
}

INSTANTIATE_TEST_SUITE_P(, CudaModel, testing::ValuesIn(Subjects()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace repartee
