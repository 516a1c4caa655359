#include "tools/repartee/loading.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "src/base/files.h"
#include "src/base/quotas.h"
#include "src/base/status.h"
#include "src/checkpoint/adapter_file.h"
#include "src/runtime/parallel_runtime.h"
#include "src/text/utf8.h"
#include "tools/repartee/toolset_loading.h"

namespace repartee {
namespace {

template <typename Value>
struct Choice {
  const char* name;
  Value value;
};

constexpr Choice<Device> kDevices[] = {
    {"auto", Device::kAuto}, {"cpu", Device::kCpu}, {"cuda", Device::kCuda}};
constexpr Choice<WeightFormat> kWeights[] = {
    {"f32", WeightFormat::kF32}, {"bf16", WeightFormat::kBf16}, {"int8", WeightFormat::kInt8}};

template <typename Value, size_t kCount>
absl::StatusOr<Value> Choose(const char* field, const std::string& name,
                             const Choice<Value> (&choices)[kCount]) {
  std::vector<const char*> names;
  for (const Choice<Value>& choice : choices) {
    if (absl::AsciiStrToLower(name) == choice.name) return choice.value;
    names.push_back(choice.name);
  }
  return absl::InvalidArgumentError(
      absl::StrCat(field, " must be one of ", absl::StrJoin(names, ", "), ", not \"", name, "\""));
}

// Random weights come with no template, so they take their family's usual format.
std::string FormatOfRandom(const Checkpoint& checkpoint, const v1::Config& config) {
  if (!config.chat_format().empty()) return config.chat_format();
  return checkpoint.config.family == "lamda" ? "lamda" : "chatml";
}

absl::StatusOr<ChatFormat> FormatOf(const Checkpoint& checkpoint, const v1::Config& config,
                                    const Tokenizer& tokenizer) {
  if (!checkpoint.folder) return ChatFormat::Named(FormatOfRandom(checkpoint, config), tokenizer);
  return ChatFormat::ForCheckpoint(*checkpoint.folder, tokenizer, config.chat_format());
}

// The file that the config names or, if it leaves that open, the model's own. Empty for none.
absl::StatusOr<std::filesystem::path> AdapterOf(const v1::Config& config) {
  if (const std::optional<std::filesystem::path> named = NamedAdapter(config)) return *named;
  ASSIGN_OR_RETURN(const Checkpoint checkpoint, FindCheckpoint(config.model()));
  ASSIGN_OR_RETURN(const std::unique_ptr<WeightSource> weights, OpenWeights(checkpoint));
  return FindAdapter(ConfigsFolder() / "adapters", checkpoint, *weights);
}

}  // namespace

std::optional<std::filesystem::path> NamedAdapter(const v1::Config& config) {
  const std::string word = absl::AsciiStrToLower(config.adapter());
  if (word.empty() || word == "auto") return std::nullopt;
  return word == "none" ? "" : config.adapter();
}

absl::StatusOr<WeightFormat> WeightsNamed(const char* field, const std::string& name) {
  return Choose(field, name, kWeights);
}

absl::StatusOr<std::optional<WeightFormat>> WeightsOf(const v1::Config& config) {
  if (config.weights().empty()) return std::nullopt;
  ASSIGN_OR_RETURN(const WeightFormat weights, WeightsNamed("weights", config.weights()));
  return weights;
}

std::string NameOf(WeightFormat weights) {
  return std::ranges::find(kWeights, weights, &Choice<WeightFormat>::value)->name;
}

absl::StatusOr<std::unique_ptr<Tokenizer>> TokenizerOf(const Checkpoint& checkpoint,
                                                       const v1::Config& config) {
  if (checkpoint.folder) return LoadTokenizer(*checkpoint.folder);
  return ChatFormat::ByteTokenizerFor(FormatOfRandom(checkpoint, config));
}

absl::StatusOr<std::unique_ptr<Runtime>> RuntimeOf(const v1::Config& config, int token_count) {
  if (config.threads() < 0 || config.threads() > kMaxThreads) {
    return absl::InvalidArgumentError(
        absl::StrCat("threads must be from 0 to ", kMaxThreads, ", not ", config.threads()));
  }
  RuntimeOptions options;
  options.model = config.model();
  ASSIGN_OR_RETURN(options.device, Choose("device", config.device(), kDevices));
  ASSIGN_OR_RETURN(options.weights, WeightsOf(config));
  ASSIGN_OR_RETURN(options.adapter, AdapterOf(config));
  options.threads = config.threads();
  options.cache_tokens = config.cache_tokens();
  options.token_count = token_count;
  options.engine.share_context = config.share_context();
  // The server's pool does the refusing, so the engine takes whatever that lets through.
  options.engine.max_running = std::max(options.engine.max_running, config.max_running_calls());
  options.engine.max_queued = std::max(options.engine.max_queued, config.max_running_calls());
  return StartParallelRuntime(
      options, {.ranks = config.tensor_parallel(),
                .watchdog = std::chrono::duration<double>(config.watchdog_seconds())});
}

ServerOptions ServerOptionsOf(const v1::Config& config) {
  return {.max_running_calls = config.max_running_calls(),
          .max_queued_calls = config.max_queued_calls()};
}

absl::StatusOr<ServedModel> LoadServedModel(const v1::Config& config) {
  // The weights come last, so that other mistakes show before the wait.
  ServedModel model;
  ASSIGN_OR_RETURN(model.toolset, ToolsetOf(config));
  ASSIGN_OR_RETURN(const Checkpoint checkpoint, FindCheckpoint(config.model()));
  ASSIGN_OR_RETURN(model.tokenizer, TokenizerOf(checkpoint, config));
  ASSIGN_OR_RETURN(ChatFormat format, FormatOf(checkpoint, config, *model.tokenizer));
  model.format = std::make_unique<ChatFormat>(std::move(format));
  ASSIGN_OR_RETURN(model.runtime, RuntimeOf(config, model.tokenizer->size()));

  DialogParts parts{.generator = &model.runtime->engine(),
                    .tokenizer = model.tokenizer.get(),
                    .format = model.format.get(),
                    .tuning = checkpoint.tuning,
                    .toolset = model.toolset.get(),
                    .tools = model.toolset->names()};
  if (const std::optional<AdapterInfo>& adapter = model.runtime->info().adapter) {
    parts.adapter_safety_threshold = adapter->safety_threshold;
  }
  ASSIGN_OR_RETURN(model.dialog, Dialog::Create(DialogConfigOf(config), parts));
  model.info = Describe(config, model.runtime->info());
  model.info.MergeFrom(model.dialog->Describe());
  return model;
}

std::jthread WarmUpInBackground(const ServedModel& model) {
  // A failure of the engine reaches the calls too, and they report it.
  return std::jthread(
      [&model](std::stop_token stop) { model.dialog->WarmUp(std::move(stop)).IgnoreError(); });
}

v1::ModelInfo Describe(const v1::Config& config, const RuntimeInfo& runtime) {
  v1::ModelInfo info;
  info.set_model(RepairUtf8(config.model()));
  info.set_family(runtime.model.family);
  info.set_parameters(ParameterCount(runtime.model));
  info.set_vocabulary(runtime.model.vocabulary);
  info.set_device(runtime.device.description);
  info.set_weights(NameOf(runtime.device.weights));
  info.set_threads(config.threads() > 0 ? config.threads() : AvailableThreads());
  info.set_tensor_parallel(runtime.ranks);
  if (runtime.adapter) info.set_adapter(RepairUtf8(runtime.adapter->name));
  info.set_version(REPARTEE_VERSION);
  return info;
}

std::string Summary(const v1::ModelInfo& info) {
  return absl::StrCat(
      info.model(), " with ", info.weights(), " weights on ", info.device(),
      info.tensor_parallel() > 1 ? absl::StrCat(", ", info.tensor_parallel(), " ranks") : "",
      info.adapter().empty() ? "" : ", scored by " + info.adapter());
}

}  // namespace repartee
