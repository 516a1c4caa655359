#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "src/dialog/config.h"
#include "src/dialog/dialog.h"
#include "src/toolset/calculator/calculator.h"
#include "tests/dialog/scripted_generator.h"

namespace repartee {

// Everything that a Dialog needs, with no model: a token for each byte, a ScriptedGenerator, the
// real calculator, and a retrieval tool that gives `passages` for any query that starts "find".
// Change the public members, then call Create. This must outlive the Dialog.
class ScriptedDialog {
 public:
  explicit ScriptedDialog(const std::string& format_name = "chatml", int window = 16384)
      : tokenizer(ChatFormat::ByteTokenizerFor(format_name).value()),
        format(ChatFormat::Named(format_name, *tokenizer).value()),
        generator(*tokenizer, window),
        toolset_(Toolset::Tools{std::make_shared<ScriptedTool>(passages)}) {
    config.mutable_options()->set_safety_threshold(0.5);
  }

  absl::StatusOr<std::unique_ptr<Dialog>> Create() {
    return Dialog::Create(config, {.generator = &generator,
                                   .tokenizer = tokenizer.get(),
                                   .format = &format,
                                   .tuning = tuning,
                                   .toolset = &toolset_,
                                   .tools = tools,
                                   .adapter_safety_threshold = adapter_safety_threshold});
  }

  const std::unique_ptr<Tokenizer> tokenizer;
  ChatFormat format;
  ScriptedGenerator generator;
  v1::DialogConfig config = LoadConfig().value().dialog();
  Tuning tuning;
  std::optional<float> adapter_safety_threshold;
  std::vector<ToolResult> passages;
  std::vector<std::string> tools = {"calculator", "retrieval"};

 private:
  struct ScriptedTool : Tool {
    explicit ScriptedTool(const std::vector<ToolResult>& passages) : passages(passages) {}
    std::string name() const override { return "retrieval"; }
    absl::StatusOr<std::vector<ToolResult>> Query(std::string_view query,
                                                  const std::stop_token& stop) const override {
      return query.starts_with("find") ? passages : Calculator().Query(query, stop);
    }
    const std::vector<ToolResult>& passages;
  };

  Toolset toolset_;
};

}  // namespace repartee
