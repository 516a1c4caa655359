// The emulation notices the mistakes that it is there for. CMakeLists.txt adds some to real
// kernels.
#include <cuda_runtime.h>
#include <gtest/gtest.h>

#include <set>
#include <vector>

#include "kernels/cuda/common.cuh"
#include "src/backend/cuda/dense_product.h"
#include "src/backend/cuda/device.h"
#include "tests/cuda/emulation/machine.h"
#include "tests/status_matchers.h"

namespace repartee::cuda {
namespace {

constexpr int kCount = 64;

class Emulation : public testing::Test {
 protected:
  void SetUp() override {
    emulation::TheMachine() = {};
    ASSERT_OK_AND_ASSIGN(device_, OpenDevice(0));
    device_.stream.overlaps_launches = false;
    ASSERT_OK(memory_.Reserve(kCount * sizeof(int)));
  }
  void TearDown() override { cudaGetLastError(); }

  cudaStream_t stream() const { return device_.stream.handle; }
  int* values() const { return memory_.as<int>(); }

  cudaError_t Run(void (*kernel)(int*), const Grid& grid = {dim3(1), kCount, 16}) {
    Launch(kernel, grid, device_.stream, values());
    const cudaError_t error = cudaGetLastError();
    cudaStreamSynchronize(stream());
    return error;
  }

  std::vector<int> Values() {
    std::vector<int> copy(kCount);
    EXPECT_OK(CopyNow(copy.data(), values(), memory_.size(), cudaMemcpyDeviceToHost, stream()));
    return copy;
  }

  Device device_;
  DeviceMemory memory_;
};
using EmulationDeathTest = Emulation;

int* SharedInts() { return reinterpret_cast<int*>(SharedMemory()); }
void DoNothing(int* /*values*/) {}

TEST_F(Emulation, FreshMemoryIsPoisoned) {
  EXPECT_THAT(Values(), testing::Each(-1));
  cudaMemsetAsync(values(), 0, memory_.size(), stream());
  Run([](int* out) { out[blockIdx.x] = std::exchange(*SharedInts(), 0); }, {dim3(kCount), 1, 4});
  EXPECT_THAT(Values(), testing::Each(-1));
}

TEST_F(Emulation, TheOrderOfThreadsVaries) {
  std::set<int> firsts;
  for (int launch = 0; launch < 40; ++launch) {
    Run([](int* out) { out[++*SharedInts()] = threadIdx.x; });
    firsts.insert(Values()[0]);
  }
  EXPECT_GT(firsts.size(), 10);
  EXPECT_LT(*firsts.begin(), kWarpSize);
  EXPECT_GE(*firsts.rbegin(), kWarpSize);
}

TEST_F(Emulation, ACopyLandsOnlyInTheWaitThatCoversIt) {
  cudaMemsetAsync(values(), 0, memory_.size(), stream());
  const auto kernel = [](int* out) {
    *SharedInts() = 7;
    CopyAsync(SharedMemory(), out, true);
    CommitCopies();
    WaitForCopies<1>();
    out[4] = *SharedInts();
    WaitForCopies<0>();
    out[5] = *SharedInts();
  };
  Run(kernel, {dim3(1), 1, 16});
  EXPECT_EQ(Values()[4], -1);
  EXPECT_EQ(Values()[5], 0);
}

TEST_F(Emulation, APinnedBufferThatIsReusedTooEarlyIsSentWrong) {
  PinnedMemory pinned;
  ASSERT_OK(pinned.Reserve(sizeof(int)));
  *pinned.as<int>() = 1;
  cudaMemcpyAsync(values(), pinned.as<int>(), sizeof(int), cudaMemcpyHostToDevice, stream());
  *pinned.as<int>() = 2;
  EXPECT_EQ(Values()[0], 2);
}

TEST_F(Emulation, AGraphKeepsTheArgumentsThatItWasRecordedWith) {
  int step = 3;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  cudaStreamBeginCapture(stream(), cudaStreamCaptureModeThreadLocal);
  Launch(
      +[](int* out, int added) { *out += added; }, {dim3(1), 1}, device_.stream, values(), step);
  ASSERT_EQ(cudaStreamEndCapture(stream(), &graph), cudaSuccess);
  cudaGraphInstantiate(&executable, graph, 0);
  cudaGraphDestroy(graph);
  for (step = 0; step < 2; ++step) cudaGraphLaunch(executable, stream());
  cudaGraphExecDestroy(executable);
  EXPECT_EQ(Values()[0], -1 + 3 + 3);
}

TEST_F(Emulation, AllocatingOrWaitingSpoilsACapture) {
  for (const bool allocate : {true, false}) {
    void* memory = nullptr;
    cudaGraph_t graph = nullptr;
    cudaStreamBeginCapture(stream(), cudaStreamCaptureModeThreadLocal);
    EXPECT_EQ(allocate ? cudaMalloc(&memory, 4) : cudaStreamSynchronize(stream()),
              cudaErrorStreamCaptureUnsupported);
    EXPECT_EQ(cudaStreamEndCapture(stream(), &graph), cudaErrorStreamCaptureInvalidated);
  }
}

TEST_F(Emulation, RefusesLaunchesPastTheLimits) {
  EXPECT_EQ(Run(DoNothing, {dim3(0), 32}), cudaErrorInvalidConfiguration);
  EXPECT_EQ(Run(DoNothing, {dim3(1, 65536), 32}), cudaErrorInvalidConfiguration);
  EXPECT_EQ(Run(DoNothing, {dim3(1), 1025}), cudaErrorInvalidConfiguration);
  EXPECT_EQ(Run(DoNothing, {dim3(1), 32, 228 << 10}), cudaErrorInvalidValue);
  EXPECT_EQ(Run(DoNothing, {dim3(1), 32, 227 << 10}), cudaSuccess);
}

TEST_F(Emulation, RefusesMemoryInTheWrongPlace) {
  int on_host = 0;
  Launch(DoNothing, {dim3(1), 1}, device_.stream, &on_host);
  EXPECT_EQ(cudaGetLastError(), cudaErrorIllegalAddress);
  EXPECT_EQ(cudaMemcpyAsync(&on_host, values(), 4, cudaMemcpyHostToDevice, stream()),
            cudaErrorInvalidValue);
  EXPECT_EQ(cudaMemsetAsync(values(), 0, memory_.size() + 1, stream()), cudaErrorInvalidValue);
  cudaSetDevice(1);
  EXPECT_EQ(Run(DoNothing), cudaErrorIllegalAddress);
}

TEST_F(Emulation, RefusesProductsThatCublasWould) {
  DenseProduct product;
  ASSERT_OK(product.Init(stream()));
  const auto run = [&](int rows, const Bf16* in, int64_t stride) {
    return product.Run(rows, in, {values(), nullptr, 4, 8}, {values(), stride, true});
  };
  EXPECT_OK(run(2, memory_.as<Bf16>(), 4));
  EXPECT_NE(run(2, memory_.as<Bf16>(), 3), absl::OkStatus()) << "overlapping rows";
  EXPECT_NE(run(2, memory_.as<Bf16>() + 1, 4), absl::OkStatus()) << "a misaligned input";
  EXPECT_NE(run(17, memory_.as<Bf16>(), 4), absl::OkStatus()) << "more rows than were allocated";
}

TEST_F(EmulationDeathTest, StopsAtAccessesThatAGpuForbids) {
  EXPECT_DEATH(*values() = 0, "use-after-poison");
  EXPECT_DEATH(Run([](int* /*out*/) { SharedInts()[4] = 0; }), "heap-buffer-overflow");
  EXPECT_DEATH(Run([](int* out) { *out = LoadVec<4>(out + 1).at[0]; }), "misaligned");
  EXPECT_DEATH(Run([](int* out) { CopyAsync(SharedMemory(), out + 1, true); }), "multiple of 16");
}

TEST_F(EmulationDeathTest, StopsAtWaitsThatDiverge) {
  const auto two_barriers = [](int* /*out*/) {
    if (threadIdx.x < kWarpSize) __syncthreads();
    if (threadIdx.x >= kWarpSize) __syncthreads();
  };
  EXPECT_DEATH(Run(two_barriers), "different barriers");
  const auto partial_shuffle = [](int* /*out*/) {
    if (threadIdx.x > 0) __shfl_xor_sync(kAllLanes, 0, 1);
  };
  EXPECT_DEATH(Run(partial_shuffle), "wait for others that have exited");
  device_.stream.overlaps_launches = true;
  EXPECT_DEATH(Run(DoNothing), "never waited for the one before it");
}

}  // namespace
}  // namespace repartee::cuda
