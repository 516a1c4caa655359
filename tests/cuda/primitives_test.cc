// Holds each emulated primitive to what a GPU does with the same inputs.
#include "tests/cuda/primitives.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "src/backend/cuda/cuda_backend.h"

namespace repartee::primitives {
namespace {

using testing::ElementsAreArray;
using testing::FloatNear;
using testing::NanSensitiveFloatNear;
using testing::Pointwise;
using Limits = std::numeric_limits<float>;

constexpr int kBlocks = 32;
// Values at the edges of float32, bf16 and the range of ex2.
constexpr std::array kEdges = {0.0F,
                               -0.0F,
                               Limits::infinity(),
                               -Limits::infinity(),
                               Limits::max(),
                               1e-40F,
                               -1e30F,
                               Limits::quiet_NaN(),
                               -130.0F,
                               128.0F,
                               1.00390625F,
                               1.01171875F};

std::vector<Inputs> RandomInputs() {
  std::mt19937 random;
  const auto real = [&](float limit) {
    return std::uniform_real_distribution<float>(-limit, limit)(random);
  };
  const auto pair = [&] {
    const auto low = std::bit_cast<uint32_t>(real(2)) >> 16;
    return low | (std::bit_cast<uint32_t>(real(2)) & 0xFFFF0000U);
  };
  std::vector<Inputs> all(kBlocks * kThreads);
  for (Inputs& in : all) {
    for (uint32_t& word : in.chunk) word = random();
    for (uint32_t& word : in.a) word = pair();
    for (uint32_t& word : in.b) word = pair();
    for (float& value : in.sum) value = real(4);
    for (float& value : in.to_round) value = real(1000);
    in.exponent = real(100);
    in.divisor = real(1000);
    in.angle = real(3.1415F);
    in.row = random() % kThreads;
    in.lane = random() % 32;
  }
  for (size_t i = 0; i < kEdges.size(); ++i) {
    all[i].to_round[i % 2] = all[i].exponent = all[i].divisor = kEdges[i];
  }
  return all;
}

// Allows `ulps` units in the last place of `expected`.
testing::Matcher<float> Within(int ulps, float expected) {
  const float error = std::isfinite(expected) ? std::abs(expected) * Limits::epsilon() * ulps : 0;
  return NanSensitiveFloatNear(expected, error);
}

class Primitives : public testing::Test {
 protected:
  void SetUp() override {
    if (const absl::Status found = FindCudaDevice(); !found.ok()) GTEST_SKIP() << found.message();
    for (size_t first = 0; first < inputs_.size(); first += kThreads) {
      ASSERT_STREQ(RunOnGpu(&inputs_[first], &real_[first]), nullptr);
      ASSERT_STREQ(RunEmulated(&inputs_[first], &emulated_[first]), nullptr);
    }
  }

  // Stops at the first thread for which `check(real, emulated)` fails.
  template <typename Check>
  void ForEachThread(Check check) {
    for (size_t i = 0; i < inputs_.size() && !HasFailure(); ++i) {
      SCOPED_TRACE(testing::Message() << "block " << i / kThreads << ", thread " << i % kThreads);
      check(real_[i], emulated_[i]);
    }
  }

  template <typename Field>
  void ExpectSame(Field Outputs::*field) {
    ForEachThread([&](const Outputs& real, const Outputs& emulated) {
      if constexpr (std::is_array_v<Field>) {
        EXPECT_THAT(real.*field, ElementsAreArray(emulated.*field));
      } else {
        EXPECT_EQ(real.*field, emulated.*field);
      }
    });
  }

  const std::vector<Inputs> inputs_ = RandomInputs();
  std::vector<Outputs> real_{inputs_.size()};
  std::vector<Outputs> emulated_{inputs_.size()};
};

TEST_F(Primitives, CopyAsync) { ExpectSame(&Outputs::copied); }
TEST_F(Primitives, LoadMatrices) { ExpectSame(&Outputs::matrices); }
TEST_F(Primitives, LoadMatricesTransposed) { ExpectSame(&Outputs::transposed); }
TEST_F(Primitives, PackBf16) { ExpectSame(&Outputs::packed); }
TEST_F(Primitives, SubtractBf16Pairs) { ExpectSame(&Outputs::difference); }
TEST_F(Primitives, Atomics) { ExpectSame(&Outputs::atomics); }

TEST_F(Primitives, Shuffles) {
  ExpectSame(&Outputs::shuffled);
  ExpectSame(&Outputs::butterflies);
}

TEST_F(Primitives, MultiplyAdd) {
  // The manual leaves the order and the rounding of the sum open.
  ForEachThread([](const Outputs& real, const Outputs& emulated) {
    EXPECT_THAT(real.sum, Pointwise(FloatNear(2e-5), emulated.sum));
  });
}

// Each bound is the manual's, with room for the host's own rounding.
TEST_F(Primitives, ApproximateFunctions) {
  ForEachThread([](const Outputs& real, const Outputs& emulated) {
    EXPECT_THAT(real.power, Within(3, emulated.power));
    EXPECT_THAT(real.reciprocal, Within(2, emulated.reciprocal));
    EXPECT_THAT(real.inverse_root, Within(4, emulated.inverse_root));
    EXPECT_NEAR(real.sine, emulated.sine, 1e-6);
    EXPECT_NEAR(real.cosine, emulated.cosine, 1e-6);
  });
}

}  // namespace
}  // namespace repartee::primitives
