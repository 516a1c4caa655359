// The back end on machines that only the emulation can provide at will.
#include "src/backend/cuda/cuda_backend.h"
#include "tests/backend/subject.h"
#include "tests/cuda/emulation/machine.h"
#include "tests/cuda/turn.h"
#include "tests/model/thread_ranks.h"
#include "tests/status_matchers.h"

namespace repartee {
namespace {

using absl::StatusCode;
using emulation::TheMachine;

void ExpectCpuFallback(const emulation::Machine& machine, const std::string& reason) {
  TheMachine() = machine;
  RuntimeOptions options = SmallRuntime("llama-biased", Device::kCuda, WeightFormat::kInt8);
  EXPECT_TRUE(FailsWith(StartRuntime(options), StatusCode::kFailedPrecondition, reason));

  options.device = Device::kAuto;
  ASSERT_OK_AND_ASSIGN(const auto chosen, StartRuntime(options));
  options.device = Device::kCpu;
  ASSERT_OK_AND_ASSIGN(const auto cpu, StartRuntime(options));
  EXPECT_EQ(chosen->info().device.description, cpu->info().device.description);
  ASSERT_OK_AND_ASSIGN(const float difference, TurnDifference(*chosen, *cpu));
  EXPECT_LE(difference, ToleranceOf(WeightFormat::kInt8));
}

TEST(Machines, WithNoDriverAutoServesOnTheCpu) {
  ExpectCpuFallback({.has_driver = false}, "driver");
}

TEST(Machines, WithNoGpuAutoServesOnTheCpu) { ExpectCpuFallback({.gpus = 0}, "no GPU"); }

TEST(Machines, WithAnOldGpuAutoServesOnTheCpu) { ExpectCpuFallback({.major = 7}, "sm_80"); }

TEST(Machines, AnAllocationThatDoesNotFitGivesBothNumbers) {
  TheMachine() = {.memory_bytes = 1'000'000};
  const absl::Status status = NewCudaBackend({}).status();
  EXPECT_EQ(status.code(), StatusCode::kResourceExhausted);
  EXPECT_THAT(std::string(status.message()),
              testing::ContainsRegex("[0-9.]+ MB more is needed, and [0-9.]+ MB is free"));
}

TEST(Machines, TheCacheTakesTheMemoryThatIsLeft) {
  for (const WeightFormat weights : {WeightFormat::kBf16, WeightFormat::kInt8}) {
    TheMachine() = {.memory_bytes = 320 << 20};
    RuntimeOptions options = SmallRuntime("lamda", Device::kCuda, weights);
    options.cache_tokens = 0;
    options.limits.reset();
    ASSERT_OK_AND_ASSIGN(const auto runtime, StartRuntime(options));
    EXPECT_GT(runtime->info().cache_tokens, 8192);
  }
}

class NcclRanks : public testing::TestWithParam<Subject> {
 protected:
  void SetUp() override { ASSERT_OK(GetParam().find_device()); }

  // The difference between a turn on two ranks and on one.
  static absl::StatusOr<float> DifferenceFromOneRank(const RuntimeOptions& alone) {
    ASSIGN_OR_RETURN(const auto sole, StartRuntime(alone));
    float difference = 0;
    RETURN_IF_ERROR(RunOnThreadRanks(2, [&](Communicator& ranks) -> absl::Status {
      RuntimeOptions options = alone;
      options.ranks = &ranks;
      if (ranks.rank() != 0) return FollowRuntime(options);
      ASSIGN_OR_RETURN(const auto leader, StartRuntime(options));
      ASSIGN_OR_RETURN(difference, TurnDifference(*leader, *sole));
      return absl::OkStatus();
    }));
    return difference;
  }
};

TEST_P(NcclRanks, AgreeWithOneRank) {
  // qwen2 has one key head, which both ranks then hold.
  for (const std::string fixture : {"lamda", "qwen2", "llama"}) {
    RuntimeOptions options = SmallRuntime(fixture, Device::kCuda, GetParam().weights);
    if (fixture == "llama") options = WithAdapter(options);
    ASSERT_OK_AND_ASSIGN(const float difference, DifferenceFromOneRank(options));
    EXPECT_LE(difference, ToleranceOf(GetParam().weights)) << fixture;
    RecordProperty(fixture, std::to_string(difference));
  }
}

TEST_P(NcclRanks, CannotShareAGpu) {
  TheMachine().gpus = 1;
  const auto start = [](Communicator& ranks) { return NewCudaBackend({.ranks = &ranks}).status(); };
  EXPECT_TRUE(FailsWith(RunOnThreadRanks(2, start), StatusCode::kUnavailable, "NCCL"));
}

INSTANTIATE_TEST_SUITE_P(, NcclRanks, testing::ValuesIn(Subjects()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace repartee
