// What follows from a config alone: counts, buckets, shards and memory.
#include "src/checkpoint/checkpoint.h"
#include "src/model/memory_plan.h"
#include "src/model/positions.h"
#include "src/model/shard.h"
#include "tests/status_matchers.h"

namespace repartee {
namespace {

using testing::ElementsAre;

constexpr int64_t kGibibyte = int64_t{1} << 30;

ModelConfig Shape(const std::string& name) {
  return FindCheckpoint("random:" + name).value().config;
}

TEST(ShapesTest, HaveThePublishedSizes) {
  EXPECT_EQ(ParameterCount(Shape("lamda-137b")), 137'702'416'384);
  EXPECT_EQ(ParameterCount(Shape("smollm2-135m")), 134'515'008);
  EXPECT_EQ(ParameterCount(Shape("smollm2-360m")), 361'821'120);
  const auto in_layer_matrices = [](const std::string& name) {
    int64_t count = 0;
    for (const TensorSpec& tensor : Manifest(Shape(name))) {
      if (IsMatrix(tensor) && tensor.part != Part::kEmbedding)
        count += tensor.rows * tensor.columns;
    }
    return count;
  };
  EXPECT_EQ(in_layer_matrices("lamda-2b"), 2'097'152'000);
  EXPECT_EQ(in_layer_matrices("lamda-8b"), 8'589'934'592);
  EXPECT_EQ(in_layer_matrices("lamda-137b"), 137'438'953'472);
}

TEST(BucketsTest, StartWhereT5sDo) {
  std::vector<int> starts;
  for (int distance = 0; distance < 10000; ++distance) {
    const int bucket = BucketOf({}, distance);
    if (distance < 16) {
      ASSERT_EQ(bucket, distance);
    } else if (bucket != BucketOf({}, distance - 1)) {
      ASSERT_EQ(bucket, 16 + starts.size());
      starts.push_back(distance);
    }
  }
  EXPECT_THAT(starts, ElementsAre(16, 19, 21, 24, 27, 31, 35, 40, 46, 52, 59, 67, 77, 87, 99, 113));
}

TEST(ShardTest, NamesTheCountsThatDivide) {
  EXPECT_THAT(RankCounts(Shape("smollm2-360m")), ElementsAre(1, 5));
  EXPECT_THAT(RankCounts(Shape("lamda-2b")), ElementsAre(1, 2, 4, 5, 8, 10, 20, 40));
  for (const int ranks : {-1, 0, 2, 9}) {
    EXPECT_TRUE(FailsWith(ShardOf(Shape("smollm2-135m"), 0, ranks),
                          absl::StatusCode::kInvalidArgument, "these counts do: 1, 3"));
  }
  EXPECT_FALSE(ShardOf(Shape("smollm2-135m"), 3, 3).ok());
}

TEST(ShardTest, RanksCoverTheVocabularyAndHoldTheKeysOfTheirQueries) {
  ModelConfig config = Shape("lamda-tiny");
  config.query_heads = 24;
  config.feed_forward = 240;
  for (config.kv_heads = 1; config.kv_heads <= 24; ++config.kv_heads) {
    if (24 % config.kv_heads != 0) continue;
    config.vocabulary = 37 * config.kv_heads;
    for (const int ranks : RankCounts(config)) {
      int64_t next_token = 0;
      for (int rank = 0; rank < ranks; ++rank) {
        ASSERT_OK_AND_ASSIGN(const Shard shard, ShardOf(config, rank, ranks));
        EXPECT_EQ(shard.vocabulary.first, next_token);
        EXPECT_GT(shard.vocabulary.count, 0);
        next_token += shard.vocabulary.count;
        for (int head = 0; head < shard.query_heads.count; ++head) {
          EXPECT_EQ(shard.kv_heads.first + head / (shard.query_heads.count / shard.kv_heads.count),
                    (shard.query_heads.first + head) / (24 / config.kv_heads));
        }
      }
      EXPECT_EQ(next_token, config.vocabulary);
    }
  }
}

TEST(MemoryPlanTest, SplitsThe137BOverFourDevices) {
  const ModelConfig config = Shape("lamda-137b");
  ASSERT_OK_AND_ASSIGN(const MemoryPlan plan,
                       PlanMemory(config, {.ranks = 4, .device_bytes = 79 * kGibibyte}));
  EXPECT_NEAR(plan.weight_bytes, 137.702e9 * 2 / 4, 1e7);
  EXPECT_EQ(plan.page_bytes, 16 << 20);  // 16 tokens, 64 layers, 2 * 32 heads of 128, 2 bytes.
  EXPECT_OK(CheckFits(plan, plan.pages));
  EXPECT_FALSE(CheckFits(plan, plan.pages + 1).ok());
  EXPECT_EQ(PagesOfTurn({}), 64 + 16 * 2 + 4);
  EXPECT_EQ(TurnsThatFit(plan, {}), 8);

  ASSERT_OK_AND_ASSIGN(
      const MemoryPlan narrow,
      PlanMemory(config,
                 {.weights = WeightFormat::kInt8, .ranks = 4, .device_bytes = plan.device_bytes}));
  EXPECT_NEAR(narrow.weight_bytes, 137.702e9 / 4, 5e7);
  EXPECT_EQ(narrow.buffer_bytes - plan.buffer_bytes, 2 * 65536 / 4 * 8192 * 2);
}

TEST(MemoryPlanTest, GivesBothNumbersWhenMemoryIsShort) {
  ASSERT_OK_AND_ASSIGN(const MemoryPlan plan,
                       PlanMemory(Shape("lamda-8b"), {.device_bytes = 12 * kGibibyte}));
  EXPECT_EQ(plan.pages, 0);
  EXPECT_EQ(TurnsThatFit(plan, {}), 0);
  EXPECT_TRUE(FailsWith(CheckFits(plan, 1), absl::StatusCode::kResourceExhausted, "needs 17."));
  EXPECT_TRUE(FailsWith(CheckFits(plan, 1), absl::StatusCode::kResourceExhausted, "12.00 GiB"));
  EXPECT_TRUE(FailsWith(PlanMemory(Shape("lamda-8b"), {.ranks = 3}),
                        absl::StatusCode::kInvalidArgument, "1, 2, 4, 8"));
}

}  // namespace
}  // namespace repartee
