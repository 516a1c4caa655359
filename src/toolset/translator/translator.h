#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "src/toolset/tool.h"
#include "src/toolset/translator/languages.h"
#include "src/toolset/translator/model.h"
#include "src/toolset/translator/request.h"

namespace repartee {

// As TranslatorConfig in config.proto.
struct TranslatorOptions {
  std::string prompt;
  std::vector<std::string> sources;
  std::vector<std::string> targets;
  translator::ModelLoader load;
};

// Answers "hello in French". The first query that it can answer starts loading the model, on a
// thread that outlasts a stopped query; after a failure the next query tries again. Queries take
// turns with the model.
class Translator final : public Tool {
 public:
  static constexpr size_t kMaxTextBytes = 2000;

  // Checks the options, and loads nothing.
  static absl::StatusOr<std::unique_ptr<Translator>> Create(TranslatorOptions options);

  std::string name() const override { return "translator"; }
  absl::StatusOr<std::vector<ToolResult>> Query(std::string_view query,
                                                const std::stop_token& stop) const override;

 private:
  using Language = translator::Language;

  Translator(TranslatorOptions options, translator::Languages languages,
             std::vector<Language> sources, std::vector<Language> targets);

  absl::StatusOr<translator::Prompt> PromptFor(const translator::Request& request) const;
  // Waits until the model is loaded and free. Release follows a success.
  absl::StatusOr<translator::Model*> Acquire(const std::stop_token& stop) const;
  void Release() const;

  const TranslatorOptions options_;
  const translator::Languages languages_;
  const std::vector<Language> sources_;
  const std::vector<Language> targets_;
  const translator::RequestParser parser_;

  mutable std::mutex mutex_;
  mutable std::condition_variable_any released_;
  mutable bool busy_ = false;  // The loader or one query has `model_` to itself.
  mutable absl::StatusOr<std::unique_ptr<translator::Model>> model_;
  mutable std::jthread loader_;  // Last, so that it is stopped first.
};

}  // namespace repartee
