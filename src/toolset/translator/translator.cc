#include "src/toolset/translator/translator.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "src/base/status.h"
#include "src/text/utf8.h"
#include "src/toolset/translator/sentences.h"

namespace repartee {
namespace {

using translator::Language;

constexpr const char* kText = "{text}";

absl::StatusOr<std::vector<Language>> DeclareAll(const std::string& field,
                                                 const std::vector<std::string>& entries,
                                                 translator::Languages& languages) {
  if (entries.empty()) return absl::InvalidArgumentError(field + " must name a language");
  std::vector<Language> declared;
  for (const std::string& entry : entries) {
    const absl::StatusOr<Language> language = languages.Declare(entry);
    if (!language.ok()) return Annotate(field, language.status());
    declared.push_back(*language);
  }
  return declared;
}

// The entry of `supported` for `wanted`, which may have another name. `way` is "from" or "into".
absl::StatusOr<Language> Among(const std::vector<Language>& supported, const Language& wanted,
                               const char* way) {
  const auto found = std::ranges::find(supported, wanted.code, &Language::code);
  if (found != supported.end()) return *found;
  const auto name = [](std::string* out, const Language& language) { *out += language.name; };
  return absl::UnimplementedError(absl::StrCat("the model does not translate ", way, " ",
                                               wanted.name, ", only ", way, " ",
                                               absl::StrJoin(supported, ", ", name)));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Translator>> Translator::Create(TranslatorOptions options) {
  const size_t place = options.prompt.find(kText);
  if (place == std::string::npos || place != options.prompt.rfind(kText)) {
    return absl::InvalidArgumentError("translator.prompt must hold {text}, once");
  }
  translator::Languages languages;
  ASSIGN_OR_RETURN(auto sources, DeclareAll("translator.sources", options.sources, languages));
  ASSIGN_OR_RETURN(auto targets, DeclareAll("translator.targets", options.targets, languages));
  return absl::WrapUnique(new Translator(std::move(options), std::move(languages),
                                         std::move(sources), std::move(targets)));
}

Translator::Translator(TranslatorOptions options, translator::Languages languages,
                       std::vector<Language> sources, std::vector<Language> targets)
    : options_(std::move(options)),
      languages_(std::move(languages)),
      sources_(std::move(sources)),
      targets_(std::move(targets)),
      parser_(languages_) {}

absl::StatusOr<std::vector<ToolResult>> Translator::Query(std::string_view query,
                                                          const std::stop_token& stop) const {
  const std::optional<translator::Request> request = parser_.Parse(query);
  if (!request) return std::vector<ToolResult>{};
  ASSIGN_OR_RETURN(const translator::Prompt prompt, PromptFor(*request));
  if (request->text.size() > kMaxTextBytes) {
    return absl::OutOfRangeError(absl::StrCat("the text has ", request->text.size(),
                                              " bytes, and the limit is ", kMaxTextBytes));
  }
  const std::vector<std::string> sentences = translator::SentencesOf(request->text);
  if (sentences.empty()) return std::vector<ToolResult>{};

  ASSIGN_OR_RETURN(translator::Model* const model, Acquire(stop));
  const absl::Cleanup release = [this] { Release(); };
  ASSIGN_OR_RETURN(const std::vector<std::string> translations,
                   model->Translate(prompt, sentences, stop));
  if (std::ranges::any_of(translations,
                          [](const std::string& text) { return TrimLeadingSpace(text).empty(); })) {
    return absl::InternalError("the model gave nothing for a sentence");
  }
  return std::vector<ToolResult>{{.tool = name(), .text = absl::StrJoin(translations, " ")}};
}

absl::StatusOr<translator::Prompt> Translator::PromptFor(const translator::Request& request) const {
  ASSIGN_OR_RETURN(const Language target, Among(targets_, languages_.Find(request.target), "into"));
  Language source = sources_.front();
  if (!request.source.empty()) {
    ASSIGN_OR_RETURN(source, Among(sources_, languages_.Find(request.source), "from"));
  }
  const bool tells_source = options_.prompt.find("{source") != std::string::npos;
  if (source.code == target.code && (tells_source || !request.source.empty())) {
    return absl::InvalidArgumentError(absl::StrCat(
        "name another language to translate from, as in \"from LANGUAGE to ", target.name, "\""));
  }
  const std::string filled = absl::StrReplaceAll(options_.prompt, {{"{source}", source.name},
                                                                   {"{source_code}", source.code},
                                                                   {"{target}", target.name},
                                                                   {"{target_code}", target.code}});
  const std::pair<std::string, std::string> around = absl::StrSplit(filled, kText);
  return translator::Prompt{around.first, around.second};
}

absl::StatusOr<translator::Model*> Translator::Acquire(const std::stop_token& stop) const {
  std::unique_lock lock(mutex_);
  if (!busy_ && !model_.ok()) {
    busy_ = true;
    loader_ = std::jthread([this](const std::stop_token& closing) {
      model_ = options_.load(closing);
      Release();
    });
  }
  if (!released_.wait(lock, stop, [this] { return !busy_; })) {
    return absl::CancelledError("it was cancelled while waiting for the model");
  }
  if (!model_.ok()) return Annotate("cannot load the model", model_.status());
  busy_ = true;
  return model_->get();
}

void Translator::Release() const {
  const std::scoped_lock lock(mutex_);
  busy_ = false;
  released_.notify_all();
}

}  // namespace repartee
