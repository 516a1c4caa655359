#include <random>

#include "absl/strings/str_replace.h"
#include "src/base/files.h"
#include "src/checkpoint/checkpoint.h"
#include "src/model/memory_plan.h"
#include "tests/model/checkpoint_files.h"
#include "tests/status_matchers.h"

namespace repartee {
namespace {

constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

class ConfigTest : public CheckpointFilesTest {
 protected:
  absl::StatusOr<Checkpoint> ReadText(const std::string& text) {
    Write("config.json", text);
    return FindCheckpoint(folder_.string());
  }

  // `fields` come last, so they override. They are written with ' for ".
  absl::StatusOr<Checkpoint> Read(const std::string& family, const std::string& fields = "") {
    const std::string text =
        "{'model_type': '" + family + "', 'num_hidden_layers': 2, 'hidden_size': 96," +
        "'num_attention_heads': 6, 'intermediate_size': 128, 'vocab_size': 320" +
        (family == "lamda" ? ", 'format_version': 1" : "") + (fields.empty() ? "" : ", ") + fields +
        "}";
    return ReadText(absl::StrReplaceAll(text, {{"'", "\""}}));
  }
};

TEST_F(ConfigTest, DefaultsAreThoseOfTransformers) {
  ASSERT_OK_AND_ASSIGN(const Checkpoint llama, Read("llama"));
  EXPECT_EQ(llama.config.kv_heads, 6);
  EXPECT_EQ(llama.config.head_size, 16);
  EXPECT_EQ(llama.config.window, 2048);
  EXPECT_EQ(llama.config.rotary.value_or(Rotary{.theta = 0}).theta, 10000);
  EXPECT_FLOAT_EQ(llama.config.norm_epsilon, 1e-6F);
  EXPECT_FALSE(llama.config.tied);
  EXPECT_FALSE(llama.tuning.native_discriminators);
  ASSERT_OK_AND_ASSIGN(const Checkpoint qwen3, Read("qwen3"));
  EXPECT_EQ(qwen3.config.head_size, 128);
  EXPECT_EQ(qwen3.config.window, 32768);
}

TEST_F(ConfigTest, ReadsRotaryScalingInEachLayout) {
  for (const char* fields : {
           "'rope_theta': 500, 'rope_scaling': {'type': 'linear', 'factor': 4}",
           "'rope_theta': 500.0, 'rope_scaling': {'rope_type': 'linear', 'factor': 4.0}",
           "'rope_scaling': {'type': 'linear', 'rope_type': 'linear', 'factor': 4, 'rope_theta': "
           "500}",
           "'rope_parameters': {'rope_type': 'linear', 'factor': 4, 'rope_theta': 500}",
           "'rope_theta': 7, 'rope_scaling': null, 'partial_rotary_factor': 1.0,"
           "'rope_parameters': {'rope_type': 'linear', 'factor': 4, 'rope_theta': 500}",
       }) {
    SCOPED_TRACE(fields);
    ASSERT_OK_AND_ASSIGN(const Checkpoint checkpoint, Read("llama", fields));
    const Rotary rotary = checkpoint.config.rotary.value_or(Rotary{});
    EXPECT_EQ(rotary.scaling, Rotary::Scaling::kLinear);
    EXPECT_EQ(rotary.factor, 4);
    EXPECT_EQ(rotary.theta, 500);
  }
}

TEST_F(ConfigTest, AcceptsFieldsWithNoEffectOnInference) {
  EXPECT_OK(Read("qwen2",
                 "'_name_or_path': 'a/b', 'architectures': ['Qwen2ForCausalLM'], 'use_cache': true,"
                 "'attention_dropout': 0.1, 'eos_token_id': [2, 7], 'torch_dtype': 'bfloat16',"
                 "'sliding_window': 4096, 'use_sliding_window': false, 'max_window_layers': 1,"
                 "'use_mrope': false, 'rope_scaling': null, 'quantization_config': null"));
}

TEST_F(ConfigTest, NamesWhatIsNotImplementedOrWrong) {
  const struct {
    const char *family, *fields, *named;
  } cases[] = {
      {"mamba", "", "mamba"},
      {"llama", "'rope_scaling': {'type': 'banana'}", "banana"},
      {"qwen3", "'rope_parameters': {'rope_type': 'yarn', 'factor': 4}", "yarn"},
      {"llama", "'rope_scaling': {'factor': 2}", "rope_scaling.factor"},
      {"llama", "'rope_scaling': {'type': 'linear'}", "rope_scaling.factor"},
      {"llama", "'rope_scaling': 'linear'", "rope_scaling"},
      {"llama",
       "'rope_scaling': {'type': 'linear', 'factor': 2}, 'rope_parameters': {'rope_theta': 5}",
       "rope_parameters.rope_theta"},
      {"llama", "'partial_rotary_factor': 0.5", "partial_rotary_factor"},
      {"llama", "'rope_interleaved': true", "rope_interleaved"},
      {"llama", "'sliding_window': 64", "sliding_window"},
      {"qwen2", "'use_sliding_window': true", "use_sliding_window"},
      {"qwen3", "'layer_types': ['full_attention', 'sliding_attention']", "sliding_attention"},
      {"llama", "'hidden_act': 'relu'", "relu"},
      {"llama", "'architectures': ['LlamaForSequenceClassification']", "SequenceClassification"},
      {"llama", "'quantization_config': {'quant_method': 'awq'}", "quantization_config"},
      {"llama", "'final_logit_softcapping': 30", "final_logit_softcapping"},
      {"llama", "'num_key_value_heads': 4", "num_key_value_heads"},
      {"llama", "'head_dim': 15", "head_dim"},
      {"llama", "'num_attention_heads': 0", "num_attention_heads"},
      {"llama", "'num_attention_heads': 192", "head_dim"},
      {"llama", "'hidden_size': 18446744073709551615", "hidden_size"},
      {"llama", "'hidden_size': 96.5", "hidden_size"},
      {"llama", "'vocab_size': null", "vocab_size"},
      {"llama", "'rope_theta': null", "rope_theta"},
      {"llama", "'rope_parameters': {'rope_theta': null}", "rope_parameters.rope_theta"},
      {"llama", "'rms_norm_eps': null", "rms_norm_eps"},
      {"llama", "'rms_norm_eps': -1", "rms_norm_eps"},
      {"llama", "'tie_word_embeddings': 'false'", "tie_word_embeddings"},
      {"lamda", "'format_version': 2", "format_version"},
      {"lamda", "'format_version': null", "format_version"},
      {"lamda", "'rope_theta': 10000", "rope_theta"},
      {"lamda", "'relative_attention_max_distance': 16", "relative_attention_max_distance"},
      {"lamda", "'native_discriminators': true", "safety_attribute"},
      {"lamda", "'safety_attribute': 'HARMLESS'", "HARMLESS"},
  };
  for (const auto& [family, fields, named] : cases) {
    EXPECT_TRUE(FailsWith(Read(family, fields), kInvalid, named)) << fields;
  }
}

TEST_F(ConfigTest, LamdaSaysHowItWasTuned) {
  ASSERT_OK_AND_ASSIGN(const Checkpoint plain, Read("lamda"));
  EXPECT_FALSE(plain.tuning.native_discriminators);
  ASSERT_OK_AND_ASSIGN(
      const Checkpoint paper,
      Read("lamda", "'native_discriminators': true, 'safety_attribute': 'unsafe'"));
  EXPECT_TRUE(paper.tuning.native_discriminators);
  EXPECT_EQ(paper.tuning.safety_attribute, Tuning::SafetyAttribute::kUnsafe);
  ASSERT_OK_AND_ASSIGN(const Checkpoint ours,
                       Read("lamda", "'native_discriminators': true, 'safety_attribute': 'SAFE'"));
  EXPECT_EQ(ours.tuning.safety_attribute, Tuning::SafetyAttribute::kSafe);
}

TEST_F(ConfigTest, ReadsAFileSavedOnWindows) {
  ASSERT_OK_AND_ASSIGN(const std::string text, ReadFile(ModelFixture("qwen3") / "config.json"));
  EXPECT_OK(ReadText("\xEF\xBB\xBF" + absl::StrReplaceAll(text, {{"\n", "\r\n"}})));
}

TEST_F(ConfigTest, RefusesFilesThatAreNoConfig) {
  EXPECT_TRUE(
      FailsWith(FindCheckpoint(folder_.string()), absl::StatusCode::kNotFound, "config.json"));
  EXPECT_TRUE(FailsWith(ReadText(""), kInvalid, "config.json"));
  EXPECT_TRUE(FailsWith(ReadText("[]"), kInvalid, "object"));
  EXPECT_TRUE(FailsWith(ReadText("{\n\"a\": }"), kInvalid, "line 2"));
  EXPECT_TRUE(FailsWith(ReadText(std::string(5 << 20, '[')), kInvalid, "limit"));
  const std::string deep = std::string(100000, '[') + std::string(100000, ']');
  EXPECT_TRUE(FailsWith(Read("llama", "'hidden_act': " + deep), kInvalid, "hidden_act"));
}

TEST_F(ConfigTest, MessagesHoldNoControlCharacterOfTheFile) {
  for (const char* fields : {"'\\u001b[2J': 1", "'hidden_act': '\\u001b[2J'", "'\x1b[2J': 1"}) {
    const absl::Status status = Read("llama", fields).status();
    EXPECT_FALSE(status.ok());
    EXPECT_EQ(status.ToString().find('\x1b'), std::string::npos) << fields;
  }
}

TEST_F(ConfigTest, AnyConfigThatIsAcceptedCanBePlanned) {
  std::mt19937 random(1);
  int accepted = 0;
  for (const char* fixture : {"lamda", "llama"}) {
    ASSERT_OK_AND_ASSIGN(const std::string whole, ReadFile(ModelFixture(fixture) / "config.json"));
    for (int trial = 0; trial < 500; ++trial) {
      std::string text = whole;
      const size_t place = text.find_first_of("0123456789", random() % text.size());
      if (place == std::string::npos) continue;
      text.replace(place, random() % 3, std::to_string(random() >> random() % 32));
      const absl::StatusOr<Checkpoint> checkpoint = ReadText(text);
      if (!checkpoint.ok()) continue;
      ++accepted;
      ASSERT_OK_AND_ASSIGN(const MemoryPlan plan, PlanMemory(checkpoint->config, {}));
      EXPECT_GE(plan.weight_bytes, 2 * ParameterCount(checkpoint->config)) << text;
    }
  }
  EXPECT_GT(accepted, 100);
}

TEST_F(ConfigTest, ExplainsAModelThatIsNotThere) {
  constexpr auto kNotFound = absl::StatusCode::kNotFound;
  EXPECT_TRUE(FailsWith(FindCheckpoint("random:lamda-3b"), kNotFound, "lamda-2b, lamda-8b"));
  EXPECT_TRUE(FailsWith(FindCheckpoint("random:../shapes/lamda-2b"), kNotFound, "no shape"));
  for (const char* model : {"", "./absent", "/absent", "a/b/c", "--help", "a/b c", "a--b/c"}) {
    EXPECT_TRUE(FailsWith(FindCheckpoint(model), kNotFound, "is not a folder, a")) << model;
  }
  EXPECT_TRUE(FailsWith(FindCheckpoint(Write("model.gguf", "").string()), kInvalid, "is a file"));
}

}  // namespace
}  // namespace repartee
