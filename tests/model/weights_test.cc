#include <cmath>
#include <map>
#include <numeric>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "src/checkpoint/checkpoint.h"
#include "src/checkpoint/families.h"
#include "src/checkpoint/random_weights.h"
#include "src/checkpoint/safetensors.h"
#include "tests/model/checkpoint_files.h"
#include "tests/status_matchers.h"

namespace repartee {
namespace {

using Values = std::vector<float>;
constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;
constexpr auto kDataLoss = absl::StatusCode::kDataLoss;

template <typename T>
std::string Bytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

std::string Entry(const std::string& name, const std::string& type, const std::string& shape,
                  const std::string& offsets) {
  return absl::StrCat("\"", name, R"(": {"dtype": ")", type, R"(", "shape": [)", shape,
                      R"(], "data_offsets": [)", offsets, "]}");
}

absl::StatusOr<Values> ReadBlock(const WeightSource& weights, const TensorSpec& tensor, Range rows,
                                 Range columns) {
  Values values(rows.count * columns.count);
  RETURN_IF_ERROR(weights.Read(tensor, rows, columns, values.data()));
  return values;
}

absl::StatusOr<Values> ReadWhole(const WeightSource& weights, const TensorSpec& tensor) {
  return ReadBlock(weights, tensor, {0, tensor.rows}, {0, tensor.columns});
}

class SafetensorsTest : public CheckpointFilesTest {
 protected:
  absl::StatusOr<StoredTensor::Map> Open(const std::string& entries, const std::string& data) {
    return StoredTensor::Open(Write("file", Safetensors("{" + entries + "}", data)));
  }
};

TEST_F(SafetensorsTest, WidensEveryHalfExactly) {
  std::vector<uint16_t> halves(1 << 16);
  std::iota(halves.begin(), halves.end(), 0);
  for (const auto& [type, fraction_bits] : {std::pair("F16", 10), std::pair("BF16", 7)}) {
    ASSERT_OK_AND_ASSIGN(const auto tensors,
                         Open(Entry("a", type, "65536", "0, 131072"), Bytes(halves)));
    Values values(halves.size());
    ASSERT_OK(tensors.at("a").Read({0, 1}, {0, 1 << 16}, values.data()));
    const int top_exponent = 0x7FFF >> fraction_bits;
    for (const int bits : halves) {
      const int exponent = (bits & 0x7FFF) >> fraction_bits;
      const int fraction = bits % (1 << fraction_bits);
      double expected = std::ldexp(fraction + (exponent > 0 ? 1 << fraction_bits : 0),
                                   std::max(exponent, 1) - top_exponent / 2 - fraction_bits);
      if (exponent == top_exponent) expected = fraction == 0 ? INFINITY : NAN;
      if (bits & 0x8000) expected = -expected;
      ASSERT_TRUE(std::isnan(expected) ? std::isnan(values[bits]) : values[bits] == expected)
          << type << " " << bits;
    }
  }
}

TEST_F(SafetensorsTest, RefusesBadHeaders) {
  const std::string data(16, '\0');
  ASSERT_OK(
      Open(R"("__metadata__": {"format": "pt"}, )" + Entry("a", "F32", "2, 2", "0, 16"), data));
  EXPECT_TRUE(FailsWith(Open(Entry("a", "F32", "8", "0, 32"), data), kDataLoss, "ends before"));
  EXPECT_TRUE(FailsWith(Open(Entry("a", "F32", "3", "0, 16"), data), kDataLoss, "shape"));
  EXPECT_TRUE(FailsWith(Open(Entry("a", "F32", "4", "16, 0"), data), kDataLoss, "shape"));
  EXPECT_TRUE(FailsWith(Open(Entry("a", "F32", "2", "0, 8"), data), kDataLoss, "gap"));
  // The product of this shape wraps around to 4.
  EXPECT_TRUE(FailsWith(Open(Entry("a", "F32", "4611686018427387905, 4", "0, 16"), data), kDataLoss,
                        "shape"));
  EXPECT_TRUE(
      FailsWith(Open(Entry("a", "F32", "4", "0, 16") + "," + Entry("b", "F32", "2", "8, 16"), data),
                kDataLoss, "overlap"));
  EXPECT_TRUE(FailsWith(Open(Entry("a", "F32", "-2, -2", "0, 16"), data), kInvalid, "a.shape"));
  EXPECT_TRUE(FailsWith(Open(Entry("a", "F32", "4", "-16, 0"), data), kInvalid, "data_offsets"));
  EXPECT_TRUE(FailsWith(Open(Entry("a", "F32", "4", "16"), data), kInvalid, "data_offsets"));
  EXPECT_TRUE(FailsWith(Open(Entry("a", "F8_E4M3", "16", "0, 16"), data), kInvalid, "F8_E4M3"));
  EXPECT_TRUE(FailsWith(Open(R"("a": 3)", data), kInvalid, "object"));
  EXPECT_TRUE(
      FailsWith(StoredTensor::Open(Write("file", std::string(64, '\xFF'))), kDataLoss, "limit"));
  EXPECT_TRUE(
      FailsWith(StoredTensor::Open(Write("file", "version https://")), kDataLoss, "Git LFS"));
  EXPECT_TRUE(
      FailsWith(StoredTensor::Open(folder_ / "absent"), absl::StatusCode::kNotFound, "absent"));
  EXPECT_FALSE(StoredTensor::Open(folder_).ok());
}

TEST_F(SafetensorsTest, RefusesAFileCutAnywhere) {
  const std::string whole =
      Safetensors("{" + Entry("a", "F32", "4", "0, 16") + "}", Bytes(Values(4)));
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_TRUE(FailsWith(StoredTensor::Open(Write("file", whole.substr(0, size))), kDataLoss))
        << size;
  }
}

TEST(WeightSourceTest, ABlockIsThatPartOfTheWhole) {
  std::mt19937 random(1);
  const auto some_of = [&](int64_t extent) {
    const int64_t first = random() % extent;
    return Range{first, static_cast<int64_t>(1 + random() % (extent - first))};
  };
  for (const std::string& model :
       {std::string("random:lamda-tiny"), ModelFixture("llama-biased").string(),
        ModelFixture("qwen2").string()}) {
    ASSERT_OK_AND_ASSIGN(const Checkpoint checkpoint, FindCheckpoint(model));
    ASSERT_OK_AND_ASSIGN(const auto weights, OpenWeights(checkpoint));
    for (const TensorSpec& tensor : Manifest(checkpoint.config)) {
      ASSERT_OK_AND_ASSIGN(const Values whole, ReadWhole(*weights, tensor));
      const Range rows = some_of(tensor.rows);
      const Range columns = some_of(tensor.columns);
      Values expected;
      for (int64_t row = rows.first; row < rows.first + rows.count; ++row) {
        const auto start = whole.begin() + row * tensor.columns + columns.first;
        expected.insert(expected.end(), start, start + columns.count);
      }
      ASSERT_OK_AND_ASSIGN(const Values block, ReadBlock(*weights, tensor, rows, columns));
      EXPECT_EQ(block, expected) << model << " " << TensorName(checkpoint.config, tensor);
    }
  }
}

TEST(WeightSourceTest, NoTwoRandomRowsAreAlike) {
  ASSERT_OK_AND_ASSIGN(const Checkpoint checkpoint, FindCheckpoint("random:lamda-tiny"));
  const auto weights = NewRandomWeights(checkpoint.config);
  std::set<Values> seen;
  for (const TensorSpec& tensor : Manifest(checkpoint.config)) {
    for (int64_t row = 0; row < tensor.rows; ++row) {
      ASSERT_OK_AND_ASSIGN(const Values start, ReadBlock(*weights, tensor, {row, 1}, {0, 4}));
      ASSERT_TRUE(seen.insert(start).second);
    }
  }
}

// A tied Llama checkpoint that a test edits before it opens it.
class FolderTest : public CheckpointFilesTest {
 protected:
  static constexpr char kEmbedding[] = "model.embed_tokens.weight";
  static constexpr char kHead[] = "lm_head.weight";

  struct Tensor {
    std::string shape;
    Values values;
  };

  void SetUp() override {
    CheckpointFilesTest::SetUp();
    ASSERT_OK_AND_ASSIGN(checkpoint_, FindCheckpoint(ModelFixture("llama-biased").string()));
    ASSERT_OK_AND_ASSIGN(const auto weights, OpenWeights(checkpoint_));
    checkpoint_.folder = folder_;
    for (const TensorSpec& spec : Manifest(checkpoint_.config)) {
      Tensor& tensor = tensors_[TensorName(checkpoint_.config, spec)];
      tensor.shape = absl::StrCat(spec.rows > 1 ? absl::StrCat(spec.rows, ",") : "", spec.columns);
      ASSERT_OK_AND_ASSIGN(tensor.values, ReadWhole(*weights, spec));
    }
  }

  void Save(const std::string& file) const {
    std::vector<std::string> entries;
    std::string data;
    for (const auto& [name, tensor] : tensors_) {
      const size_t begin = data.size();
      data += Bytes(tensor.values);
      entries.push_back(Entry(name, "F32", tensor.shape, absl::StrCat(begin, ",", data.size())));
    }
    Write(file, Safetensors("{" + absl::StrJoin(entries, ",") + "}", data));
  }

  absl::StatusOr<Values> SaveAndReadTable() const {
    Save(kSingleWeightFile);
    ASSIGN_OR_RETURN(const auto weights, OpenWeights(checkpoint_));
    return ReadWhole(*weights, WeightOf(checkpoint_.config, Part::kEmbedding));
  }

  Checkpoint checkpoint_;
  std::map<std::string, Tensor> tensors_;
};

TEST_F(FolderTest, ATiedTableMayBeStoredUnderEitherNameOrBoth) {
  const Tensor table = tensors_.at(kEmbedding);
  EXPECT_EQ(SaveAndReadTable().value_or(Values()), table.values);
  tensors_[kHead] = table;
  EXPECT_EQ(SaveAndReadTable().value_or(Values()), table.values);
  tensors_.erase(kEmbedding);
  EXPECT_EQ(SaveAndReadTable().value_or(Values()), table.values);
  tensors_.erase(kHead);
  EXPECT_TRUE(FailsWith(SaveAndReadTable(), kInvalid, kEmbedding));
}

TEST_F(FolderTest, RefusesTiedTablesThatDiffer) {
  tensors_[kHead] = tensors_.at(kEmbedding);
  tensors_[kHead].values.back() += 1;
  EXPECT_TRUE(FailsWith(SaveAndReadTable(), kInvalid, "tie_word_embeddings"));
}

TEST_F(FolderTest, NamesTheHeadThatAnUntiedModelLacks) {
  checkpoint_.config.tied = false;
  EXPECT_TRUE(FailsWith(SaveAndReadTable(), kInvalid, kHead));
}

TEST_F(FolderTest, NamesATensorOfTheWrongShape) {
  tensors_.at(kEmbedding).shape = "64, 320";
  EXPECT_TRUE(
      FailsWith(SaveAndReadTable(), kInvalid, "[64, 320], but config.json implies [320, 64]"));
}

TEST_F(FolderTest, NamesATensorThatTheModelWouldNotUse) {
  tensors_["model.layers.0.self_attn.rotary_emb.inv_freq"] = {"32", Values(32)};
  EXPECT_OK(SaveAndReadTable());
  checkpoint_.config.feed_forward_bias = false;
  EXPECT_TRUE(FailsWith(SaveAndReadTable(), kInvalid, "model.layers.0.mlp.down_proj.bias"));
}

TEST_F(FolderTest, ChecksTheFilesThatAnIndexNames) {
  const auto open_with = [&](const std::string& second) {
    Write(kWeightIndexFile, R"({"weight_map": {"a": "1.safetensors", "b": ")" + second + "\"}}");
    return OpenWeights(checkpoint_);
  };
  EXPECT_TRUE(FailsWith(OpenWeights(checkpoint_), absl::StatusCode::kNotFound, kWeightIndexFile));
  Save("1.safetensors");
  EXPECT_OK(open_with("1.safetensors"));
  EXPECT_TRUE(FailsWith(open_with("2.safetensors"), absl::StatusCode::kNotFound, "2.safetensors"));
  Save("2.safetensors");
  EXPECT_TRUE(FailsWith(open_with("2.safetensors"), kInvalid, "in two files"));
  for (const char* name : {"../2.safetensors", "/2.safetensors", "-x.safetensors", "2.bin", ""}) {
    EXPECT_TRUE(FailsWith(open_with(name), kInvalid, "in this folder")) << name;
  }
}

}  // namespace
}  // namespace repartee
