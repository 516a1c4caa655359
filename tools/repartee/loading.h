// From a config to the running parts that commands use.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "repartee/v1/config.pb.h"
#include "src/checkpoint/checkpoint.h"
#include "src/dialog/dialog.h"
#include "src/runtime/runtime.h"
#include "src/server/server.h"

namespace repartee {

inline constexpr int kMaxThreads = 1024;

// An error names `field`.
absl::StatusOr<WeightFormat> WeightsNamed(const char* field, const std::string& name);
// Unset when the config leaves the choice to the device.
absl::StatusOr<std::optional<WeightFormat>> WeightsOf(const v1::Config& config);
std::string NameOf(WeightFormat weights);

// An empty path for "none". Unset when the config leaves the choice to the model's weights.
std::optional<std::filesystem::path> NamedAdapter(const v1::Config& config);

// The checkpoint's own tokenizer, or the byte tokenizer for random weights.
absl::StatusOr<std::unique_ptr<Tokenizer>> TokenizerOf(const Checkpoint& checkpoint,
                                                       const v1::Config& config);

// Loads the model on every rank. `token_count` is the tokenizer's size, or 0 without one.
absl::StatusOr<std::unique_ptr<Runtime>> RuntimeOf(const v1::Config& config, int token_count);

// For a server that does not listen.
ServerOptions ServerOptionsOf(const v1::Config& config);

// Everything that a server answers with. Each member may point to those above it.
struct ServedModel {
  std::unique_ptr<Toolset> toolset;
  std::unique_ptr<Tokenizer> tokenizer;
  std::unique_ptr<ChatFormat> format;
  std::unique_ptr<Runtime> runtime;
  std::unique_ptr<Dialog> dialog;
  v1::ModelInfo info;
};

absl::StatusOr<ServedModel> LoadServedModel(const v1::Config& config);

// Runs Dialog::WarmUp, for a command that waits for its first turn. `model` must outlive the
// thread.
std::jthread WarmUpInBackground(const ServedModel& model);

// The fields that do not depend on the dialog layer.
v1::ModelInfo Describe(const v1::Config& config, const RuntimeInfo& runtime);
// One line: the model, its weights, the device, the kernels chosen for it, and any adapter.
std::string Summary(const v1::ModelInfo& info);

inline constexpr char kPromptedWarning[] =
    "Running with no trained discriminators. Scores come from prompts and are not calibrated, so "
    "do not rely on the safety filter. See docs/adapters.md.";

}  // namespace repartee
