#include "tools/repartee/toolset_loading.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "src/base/share_folder.h"
#include "src/base/status.h"
#include "src/remote_tools/remote_tool.h"
#include "src/text/utf8.h"
#include "src/toolset/calculator/calculator.h"
#include "src/toolset/index_builder.h"
#include "src/toolset/retrieval/retrieval.h"
#include "src/toolset/translator/t5_model.h"
#include "src/toolset/translator/translator.h"
#include "tools/repartee/loading.h"

namespace repartee {
namespace {

template <typename ToolConfig>
absl::StatusOr<RemoteTool::Timeout> TimeoutOf(const ToolConfig& config) {
  const double seconds = config.has_timeout_seconds() ? config.timeout_seconds() : 5;
  if (seconds >= 0.001 && seconds <= 600)
    return RemoteTool::Timeout(static_cast<int>(seconds * 1000));
  return absl::InvalidArgumentError("timeout_seconds must be from 0.001 to 600");
}

absl::Status AddOwnTool(const v1::RemoteToolConfig& config, Toolset::Tools& tools) {
  const std::string& name = config.name();
  if (name.empty() || !IsValidUtf8(name) || config.address().empty()) {
    return absl::InvalidArgumentError("a tool needs a name and an address");
  }
  if (config.address().starts_with("http://") || config.address().starts_with("https://")) {
    return absl::InvalidArgumentError("address must be HOST:PORT, not a URL");
  }
  ASSIGN_OR_RETURN(const RemoteTool::Timeout timeout, TimeoutOf(config));
  tools.push_back(GrpcTool(name, config.address(), timeout));
  return absl::OkStatus();
}

absl::Status AddDocs(const std::string& docs, Toolset::Tools& tools) {
  if (docs.empty() || absl::EqualsIgnoreCase(docs, "none")) return absl::OkStatus();
  RetrievalOptions options{.index = docs};
  if (absl::EqualsIgnoreCase(docs, "manual")) {
    ASSIGN_OR_RETURN(options.image,
                     BuildIndexImage(ShareFolder() / "manual", {"README.md", "docs"}));
    if (options.image.empty()) return absl::OkStatus();  // The program was copied without it.
    options.subject = "repartee";
  }
  ASSIGN_OR_RETURN(tools.emplace_back(), Retrieval::Create(options));
  return absl::OkStatus();
}

absl::Status AddSearxng(const v1::SearxngConfig& config, Toolset::Tools& tools) {
  if (config.url().empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const RemoteTool::Timeout timeout, TimeoutOf(config));
  ASSIGN_OR_RETURN(tools.emplace_back(), SearxngTool(config.url(), timeout));
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Translator>> TranslatorOf(const v1::TranslatorConfig& config,
                                                         int threads) {
  ASSIGN_OR_RETURN(const WeightFormat weights,
                   WeightsNamed("translator.weights", config.weights()));
  return Translator::Create({.prompt = config.prompt(),
                             .sources = {config.sources().begin(), config.sources().end()},
                             .targets = {config.targets().begin(), config.targets().end()},
                             .load = translator::T5Loader(config.model(), weights, threads)});
}

}  // namespace

absl::StatusOr<std::unique_ptr<Toolset>> ToolsetOf(const v1::Config& config) {
  Toolset::Tools tools = {std::make_shared<Calculator>()};
  if (!config.translator().model().empty()) {
    ASSIGN_OR_RETURN(tools.emplace_back(), TranslatorOf(config.translator(), config.threads()));
  }
  // Before retrieval, which has a passage for almost any query.
  for (int i = 0; i < config.remote_tools_size(); ++i) {
    RETURN_IF_ERROR(
        Annotate(absl::StrCat("remote_tools[", i, "]"), AddOwnTool(config.remote_tools(i), tools)));
  }
  RETURN_IF_ERROR(AddDocs(config.docs(), tools));
  RETURN_IF_ERROR(Annotate("searxng", AddSearxng(config.searxng(), tools)));
  return std::make_unique<Toolset>(std::move(tools));
}

v1::DialogConfig DialogConfigOf(const v1::Config& config) {
  v1::DialogConfig dialog = config.dialog();
  for (const v1::RemoteToolConfig& tool : config.remote_tools()) {
    dialog.mutable_research()->mutable_examples()->MergeFrom(tool.examples());
  }
  return dialog;
}

}  // namespace repartee
