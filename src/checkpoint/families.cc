#include "src/checkpoint/families.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "src/base/status.h"
#include "src/checkpoint/json_fields.h"

namespace repartee {
namespace {

constexpr int kLamdaFormatVersion = 1;

// Above any real model, and low enough that no size computed from them overflows.
constexpr int kMaxLayers = 1024;
constexpr int kMaxWidth = 1 << 17;
constexpr int kMaxHeads = 1024;
constexpr int kMaxHeadSize = 1024;
constexpr int kMaxFeedForward = 1 << 20;
constexpr int kMaxVocabulary = 1 << 22;
constexpr int kMaxWindow = 1 << 24;
constexpr int kMaxBiasDistance = 1 << 14;
// What T5 was trained on. Its positions are relative, so nothing in a config limits them.
constexpr int kT5Window = 512;

struct NamedPart {
  Part part;
  const char* name;  // With # for the layer, and without ".weight" or ".bias".
};

constexpr NamedPart kLamdaNames[] = {
    {Part::kEmbedding, "embedding"},
    {Part::kFinalNorm, "final_norm"},
    {Part::kHead, "head"},
    {Part::kAttentionNorm, "layers.#.attention.norm"},
    {Part::kQuery, "layers.#.attention.query"},
    {Part::kKey, "layers.#.attention.key"},
    {Part::kValue, "layers.#.attention.value"},
    {Part::kRelativeBias, "layers.#.attention.relative_bias"},
    {Part::kAttentionOutput, "layers.#.attention.output"},
    {Part::kFeedForwardNorm, "layers.#.feed_forward.norm"},
    {Part::kGate, "layers.#.feed_forward.gate"},
    {Part::kUp, "layers.#.feed_forward.up"},
    {Part::kDown, "layers.#.feed_forward.down"},
};

constexpr NamedPart kLlamaNames[] = {
    {Part::kEmbedding, "model.embed_tokens"},
    {Part::kFinalNorm, "model.norm"},
    {Part::kHead, "lm_head"},
    {Part::kAttentionNorm, "model.layers.#.input_layernorm"},
    {Part::kQuery, "model.layers.#.self_attn.q_proj"},
    {Part::kKey, "model.layers.#.self_attn.k_proj"},
    {Part::kValue, "model.layers.#.self_attn.v_proj"},
    {Part::kQueryNorm, "model.layers.#.self_attn.q_norm"},
    {Part::kKeyNorm, "model.layers.#.self_attn.k_norm"},
    {Part::kAttentionOutput, "model.layers.#.self_attn.o_proj"},
    {Part::kFeedForwardNorm, "model.layers.#.post_attention_layernorm"},
    {Part::kGate, "model.layers.#.mlp.gate_proj"},
    {Part::kUp, "model.layers.#.mlp.up_proj"},
    {Part::kDown, "model.layers.#.mlp.down_proj"},
};

// With @ for the stack, and $ for the place of the feed-forward in its layers.
constexpr NamedPart kT5Names[] = {
    {Part::kEmbedding, "shared"},
    {Part::kEncoderNorm, "encoder.final_layer_norm"},
    {Part::kFinalNorm, "decoder.final_layer_norm"},
    {Part::kHead, "lm_head"},
    {Part::kAttentionNorm, "@.block.#.layer.0.layer_norm"},
    {Part::kQuery, "@.block.#.layer.0.SelfAttention.q"},
    {Part::kKey, "@.block.#.layer.0.SelfAttention.k"},
    {Part::kValue, "@.block.#.layer.0.SelfAttention.v"},
    {Part::kRelativeBias, "@.block.#.layer.0.SelfAttention.relative_attention_bias"},
    {Part::kAttentionOutput, "@.block.#.layer.0.SelfAttention.o"},
    {Part::kCrossNorm, "@.block.#.layer.1.layer_norm"},
    {Part::kCrossQuery, "@.block.#.layer.1.EncDecAttention.q"},
    {Part::kCrossKey, "@.block.#.layer.1.EncDecAttention.k"},
    {Part::kCrossValue, "@.block.#.layer.1.EncDecAttention.v"},
    {Part::kCrossOutput, "@.block.#.layer.1.EncDecAttention.o"},
    {Part::kFeedForwardNorm, "@.block.#.layer.$.layer_norm"},
    {Part::kGate, "@.block.#.layer.$.DenseReluDense.wi_0"},
    {Part::kUp, "@.block.#.layer.$.DenseReluDense.wi_1"},
    {Part::kRectified, "@.block.#.layer.$.DenseReluDense.wi"},
    {Part::kDown, "@.block.#.layer.$.DenseReluDense.wo"},
};

void IgnoreIrrelevant(JsonFields& fields) {
  // Bookkeeping. Each tensor's own header gives its type.
  fields.Ignore({"transformers_version", "transformers.js_config", "torch_dtype", "dtype",
                 "name_or_path", "model_name", "is_llama_config", "unsloth_version",
                 "unsloth_fixed", "tokenizer_class", "task_specific_params", "id2label", "label2id",
                 "num_labels"});
  // Training.
  fields.Ignore(
      {"initializer_range", "attention_dropout", "gradient_checkpointing", "pretraining_tp"});
  // How transformers runs a model, and what it returns.
  fields.Ignore({"use_cache", "attn_implementation", "chunk_size_feed_forward", "return_dict",
                 "output_attentions", "output_hidden_states", "output_past", "torchscript"});
  // Tokens belong to the chat format, and sampling settings to the dialog config.
  fields.Ignore({"bos_token_id", "eos_token_id", "pad_token_id", "unk_token_id", "sep_token_id",
                 "do_sample", "temperature", "top_k", "top_p", "repetition_penalty", "max_length"});
}

void RequireOff(JsonFields& fields, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (fields.Flag(name, false)) fields.Fail(name, "is not implemented, except as false");
  }
}

// For fields whose default would give other logits than the lost value, with no sign of it.
void RefuseNull(JsonFields& fields, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (fields.IsNull(name)) fields.Fail(name, "is null; give it the model's value");
  }
}

void RefuseValue(JsonFields& fields, const std::string& name, const std::string& value,
                 const std::string& implemented) {
  fields.Fail(name, absl::StrCat("is ", Quoted(value),
                                 ", which is not implemented; these are: ", implemented));
}

// A head size of 0 stands for the width over the heads.
void ReadShape(JsonFields& fields, int usual_head_size, int usual_window, ModelConfig& config) {
  config.layers = fields.Integer("num_hidden_layers", 1, kMaxLayers);
  config.width = fields.Integer("hidden_size", 1, kMaxWidth);
  config.query_heads = fields.Integer("num_attention_heads", 1, kMaxHeads);
  config.kv_heads = fields.Integer("num_key_value_heads", 1, kMaxHeads, config.query_heads);
  if (config.query_heads % config.kv_heads != 0) {
    fields.Fail("num_key_value_heads", "must divide num_attention_heads");
  }
  config.head_size =
      fields.Integer("head_dim", 1, kMaxHeadSize,
                     usual_head_size > 0 ? usual_head_size : config.width / config.query_heads);
  if (config.head_size == 0 || config.head_size > kMaxHeadSize || config.head_size % 2 != 0) {
    fields.Fail("head_dim", absl::StrCat("must be even and from 2 to ", kMaxHeadSize, ", not ",
                                         config.head_size));
  }
  config.feed_forward = fields.Integer("intermediate_size", 1, kMaxFeedForward);
  config.vocabulary = fields.Integer("vocab_size", 1, kMaxVocabulary);
  config.window = fields.Integer("max_position_embeddings", 1, kMaxWindow, usual_window);
  config.norm_epsilon = fields.Positive("rms_norm_eps", 1e-6);
}

void ReadRelativeBias(JsonFields& fields, int least_buckets, ModelConfig& config) {
  RelativeBias& bias = config.relative_bias.emplace();
  bias.buckets = fields.Integer("relative_attention_num_buckets", least_buckets, 128, bias.buckets);
  bias.max_distance = fields.Integer("relative_attention_max_distance", bias.buckets / 2 + 1,
                                     kMaxBiasDistance, bias.max_distance);
}

void ReadLamda(JsonFields& fields, Checkpoint& checkpoint) {
  const int version = fields.Integer("format_version", 1, INT32_MAX);
  if (version != kLamdaFormatVersion) {
    RefuseValue(fields, "format_version", absl::StrCat(version), absl::StrCat(kLamdaFormatVersion));
  }
  ModelConfig& config = checkpoint.config;
  ReadShape(fields, 128, 2048, config);
  config.activation = GateActivation::kGeluTanh;
  ReadRelativeBias(fields, 2, config);
  config.zero_logit = fields.Flag("attention_zero_logit", false);
  config.tied = fields.Flag("tie_word_embeddings", true);
  if (config.tied) config.output_scale = 1 / std::sqrt(config.width);

  Tuning& tuning = checkpoint.tuning;
  tuning.native_discriminators = fields.Flag("native_discriminators", false);
  // A wrong guess would invert the safety filter, so a tuned checkpoint has to say.
  if (tuning.native_discriminators || fields.Has("safety_attribute")) {
    const std::string attribute = absl::AsciiStrToUpper(fields.Text("safety_attribute"));
    if (attribute == "UNSAFE") {
      tuning.safety_attribute = Tuning::SafetyAttribute::kUnsafe;
    } else if (attribute != "SAFE") {
      RefuseValue(fields, "safety_attribute", attribute, "SAFE, UNSAFE");
    }
  }
}

// Older configs have `rope_theta` beside `rope_scaling`; newer ones put all in `rope_parameters`.
// Where both are given, the order of precedence is that of transformers.
Rotary ReadRotary(JsonFields& fields, int window) {
  JsonFields older = fields.Object("rope_scaling");
  JsonFields newer = fields.Object("rope_parameters");
  JsonFields& rope = older.Names().empty() ? newer : older;
  Rotary rotary;
  rotary.theta = rope.Positive("rope_theta", fields.Positive("rope_theta", rotary.theta));
  RefuseNull(rope, {"rope_theta"});
  if (!rope.Has("rope_theta")) RefuseNull(fields, {"rope_theta"});
  if (&rope == &older && newer.Positive("rope_theta", rotary.theta) != rotary.theta) {
    newer.Fail("rope_theta", "conflicts with rope_scaling; keep one of the two objects");
  }
  for (JsonFields* object : {&fields, &rope}) {
    if (object->Positive("partial_rotary_factor", 1) != 1) {
      object->Fail("partial_rotary_factor", "is not implemented, except as 1");
    }
  }

  const std::string kind = rope.Text("rope_type", rope.Text("type", "default"));
  if (kind == "linear") {
    rotary.scaling = Rotary::Scaling::kLinear;
    rotary.factor = rope.Positive("factor");
  } else if (kind == "llama3") {
    rotary.scaling = Rotary::Scaling::kLlama3;
    rotary.factor = rope.Positive("factor");
    rotary.low_frequency_factor = rope.Positive("low_freq_factor");
    rotary.high_frequency_factor = rope.Positive("high_freq_factor");
    rotary.original_window =
        rope.Integer("original_max_position_embeddings", 1, kMaxWindow, window);
    if (rotary.high_frequency_factor <= rotary.low_frequency_factor) {
      rope.Fail("high_freq_factor", "must be above low_freq_factor");
    }
  } else if (kind != "default") {
    RefuseValue(rope, rope.Has("rope_type") ? "rope_type" : "type", kind,
                "default, linear, llama3");
  }
  rope.RefuseUnread();
  return rotary;
}

void ReadLlamaStyle(JsonFields& fields, int usual_head_size, int usual_window,
                    ModelConfig& config) {
  for (const std::string& architecture : fields.Texts("architectures")) {
    if (!architecture.ends_with("ForCausalLM")) {
      RefuseValue(fields, "architectures", architecture, "those that end in ForCausalLM");
    }
  }
  ReadShape(fields, usual_head_size, usual_window, config);
  config.query_scale = 1 / std::sqrt(config.head_size);
  config.rotary = ReadRotary(fields, config.window);
  config.tied = fields.Flag("tie_word_embeddings", false);
  const std::string activation = fields.Text("hidden_act", "silu");
  if (activation == "gelu_pytorch_tanh" || activation == "gelu_new") {
    config.activation = GateActivation::kGeluTanh;
  } else if (activation != "silu" && activation != "swish") {
    RefuseValue(fields, "hidden_act", activation, "silu, swish, gelu_pytorch_tanh, gelu_new");
  }
  for (const std::string& type : fields.Texts("layer_types")) {
    if (type != "full_attention") RefuseValue(fields, "layer_types", type, "full_attention");
  }
  RequireOff(fields,
             {"rope_interleaved", "use_mrope", "is_encoder_decoder", "add_cross_attention"});
}

void ReadLlama(JsonFields& fields, Checkpoint& checkpoint) {
  ModelConfig& config = checkpoint.config;
  ReadLlamaStyle(fields, 0, 2048, config);
  config.qkv_bias = config.attention_output_bias = fields.Flag("attention_bias", false);
  config.feed_forward_bias = fields.Flag("mlp_bias", false);
}

void ReadQwen(JsonFields& fields, int usual_head_size, ModelConfig& config) {
  ReadLlamaStyle(fields, usual_head_size, 32768, config);
  RequireOff(fields, {"use_sliding_window"});
  fields.Ignore({"sliding_window", "max_window_layers"});  // Unused while that is off.
}

void ReadQwen2(JsonFields& fields, Checkpoint& checkpoint) {
  ReadQwen(fields, 0, checkpoint.config);
  checkpoint.config.qkv_bias = true;
}

void ReadQwen3(JsonFields& fields, Checkpoint& checkpoint) {
  ModelConfig& config = checkpoint.config;
  ReadQwen(fields, 128, config);
  config.head_norms = true;
  config.qkv_bias = config.attention_output_bias = fields.Flag("attention_bias", false);
}

void ReadT5FeedForward(JsonFields& fields, ModelConfig& config) {
  const std::string kind = fields.Text("feed_forward_proj", "relu");
  config.rectified = kind == "relu";
  if (kind == "gated-gelu") {
    config.activation = GateActivation::kGeluTanh;
  } else if (!config.rectified) {
    RefuseValue(fields, "feed_forward_proj", kind, "relu, gated-gelu");
  }
  // transformers derives these two, and saves them.
  const std::string activation = config.rectified ? "relu" : "gelu_new";
  if (fields.Text("dense_act_fn", activation) != activation) fields.Refuse("dense_act_fn");
  if (fields.Flag("is_gated_act", !config.rectified) == config.rectified) {
    fields.Refuse("is_gated_act");
  }
}

void ReadT5(JsonFields& fields, Checkpoint& checkpoint) {
  ModelConfig& config = checkpoint.config;
  config.width = fields.Integer("d_model", 1, kMaxWidth);
  config.query_heads = config.kv_heads = fields.Integer("num_heads", 1, kMaxHeads);
  config.head_size = fields.Integer("d_kv", 1, kMaxHeadSize);
  config.feed_forward = fields.Integer("d_ff", 1, kMaxFeedForward);
  config.vocabulary = fields.Integer("vocab_size", 2, kMaxVocabulary);
  config.window = kT5Window;
  config.norm_epsilon = fields.Positive("layer_norm_epsilon", 1e-6);
  Encoder& encoder = config.encoder.emplace();
  encoder.layers = fields.Integer("num_layers", 1, kMaxLayers);
  encoder.start = fields.Integer("decoder_start_token_id", 0, config.vocabulary - 1, encoder.start);
  encoder.end = fields.Integer("eos_token_id", 0, config.vocabulary - 1, encoder.end);
  config.layers =
      encoder.layers + fields.Integer("num_decoder_layers", 1, kMaxLayers, encoder.layers);
  ReadT5FeedForward(fields, config);
  ReadRelativeBias(fields, 4, config);
  // Since version 5, transformers saves every T5 as tied, and tells them apart by the scaling.
  const bool tied = fields.Flag("tie_word_embeddings", true);
  config.tied = fields.Flag("scale_decoder_outputs", true) && tied;
  if (config.tied) config.output_scale = 1 / std::sqrt(config.width);
  RefuseNull(fields, {"layer_norm_epsilon", "feed_forward_proj"});
  RequireOff(fields, {"is_decoder"});
  fields.Ignore({"architectures", "is_encoder_decoder", "n_positions", "dropout_rate",
                 "classifier_dropout", "initializer_factor"});
}

struct Family {
  const char* model_type;
  void (*read)(JsonFields& fields, Checkpoint& checkpoint);
  std::span<const NamedPart> names;
  Stacks stacks = Stacks::kDecoder;
};

constexpr Family kFamilies[] = {
    {"lamda", ReadLamda, kLamdaNames},
    {"llama", ReadLlama, kLlamaNames},
    {"qwen2", ReadQwen2, kLlamaNames},
    {"qwen3", ReadQwen3, kLlamaNames},
    {"t5", ReadT5, kT5Names, Stacks::kEncoderAndDecoder},
};

const Family* FindFamily(const std::string& model_type) {
  const Family* family = std::ranges::find(kFamilies, model_type, &Family::model_type);
  return family == std::end(kFamilies) ? nullptr : family;
}

}  // namespace

absl::StatusOr<Checkpoint> ReadConfig(const std::filesystem::path& path, Stacks stacks) {
  ASSIGN_OR_RETURN(JsonFields fields, JsonFields::Load(path));
  Checkpoint checkpoint;
  checkpoint.config.family = fields.Text("model_type");
  const Family* family = FindFamily(checkpoint.config.family);
  if (family != nullptr && family->stacks == stacks) {
    family->read(fields, checkpoint);
  } else {
    std::vector<const char*> names;
    for (const Family& known : kFamilies) {
      if (known.stacks == stacks) names.push_back(known.model_type);
    }
    if (family != nullptr) {
      fields.Fail("model_type", absl::StrCat("is ", Quoted(family->model_type),
                                             ", but this use needs: ", absl::StrJoin(names, ", ")));
    }
    RefuseValue(fields, "model_type", checkpoint.config.family, absl::StrJoin(names, ", "));
  }
  if (fields.Has("quantization_config")) {
    fields.Fail("quantization_config", "is not implemented; use the unquantised checkpoint");
  }
  RefuseNull(fields, {"rms_norm_eps", "hidden_act", "attention_zero_logit",
                      "relative_attention_max_distance"});
  IgnoreIrrelevant(fields);
  fields.RefuseUnread();
  RETURN_IF_ERROR(fields.status());
  return checkpoint;
}

std::string TensorName(const ModelConfig& config, const TensorSpec& tensor) {
  const Family* family = FindFamily(config.family);
  if (family == nullptr) return "";
  const auto named = std::ranges::find(family->names, tensor.part, &NamedPart::part);
  if (named == family->names.end()) return "";
  const bool encoding = config.IsEncoding(tensor.layer);
  const int in_stack = tensor.layer - config.FirstOfStack(tensor.layer);
  return absl::StrReplaceAll(named->name, {{"#", absl::StrCat(in_stack)},
                                           {"@", encoding ? "encoder" : "decoder"},
                                           {"$", encoding ? "1" : "2"}}) +
         (tensor.is_bias ? ".bias" : ".weight");
}

}  // namespace repartee
