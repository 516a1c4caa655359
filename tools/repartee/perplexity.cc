#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "reports.pb.h"
#include "src/base/status.h"
#include "tools/repartee/commands.h"
#include "tools/repartee/console.h"
#include "tools/repartee/loading.h"

namespace repartee {
namespace {

absl::StatusOr<size_t> WindowOf(const Generator& generator, int wanted) {
  const int longest = generator.window();
  const int window = wanted == 0 ? longest : wanted;
  if (window < 2 || window > longest) {
    return absl::InvalidArgumentError(absl::StrCat("--window must be from 2 to ", longest,
                                                   " with this model and cache, not ", window));
  }
  return window;
}

// Scores every token but the first exactly once. After the first window, each one starts with half
// a window of tokens that were scored before, so no token is predicted from a scrap of context.
absl::StatusOr<reports::Perplexity> Measure(Generator& generator, const Tokens& tokens,
                                            size_t window) {
  reports::Perplexity report;
  double sum = 0;
  for (size_t next = 1; next < tokens.size();) {
    ShowProgress(absl::StrCat(next - 1, " of ", tokens.size(), " tokens"));
    const size_t first = next - std::min(next, window / 2);
    const size_t end = std::min(first + window, tokens.size());
    Request request;
    request.prompt.assign(tokens.begin() + first, tokens.begin() + next);
    request.given.emplace_back(tokens.begin() + next, tokens.begin() + end);
    ASSIGN_OR_RETURN(const Response response, generator.Generate(request, {}));
    const BranchResult& scored = response.branches.front();
    RETURN_IF_ERROR(scored.status);
    sum = std::accumulate(scored.log_probabilities.begin(), scored.log_probabilities.end(), sum);
    report.set_windows(report.windows() + 1);
    next = end;
  }
  report.set_tokens(tokens.size());
  report.set_log_likelihood(sum);
  report.set_perplexity(std::exp(-sum / static_cast<double>(tokens.size() - 1)));
  return report;
}

}  // namespace

absl::Status PerplexityCommand(const Settings& settings, const PerplexityArguments& arguments) {
  ASSIGN_OR_RETURN(const Checkpoint checkpoint, FindCheckpoint(settings.config.model()));
  ASSIGN_OR_RETURN(const auto tokenizer, TokenizerOf(checkpoint, settings.config));
  ASSIGN_OR_RETURN(const std::string text, ReadStandardInput());
  ASSIGN_OR_RETURN(const Tokens tokens, tokenizer->EncodeRaw(text));
  if (tokens.size() < 2) {
    return absl::InvalidArgumentError(
        absl::StrCat("perplexity needs at least 2 tokens, and standard input has ", tokens.size()));
  }
  v1::Config config = settings.config;
  config.set_adapter("none");  // It changes no probability.
  ASSIGN_OR_RETURN(const auto runtime, RuntimeOf(config, tokenizer->size()));
  ASSIGN_OR_RETURN(const size_t window, WindowOf(runtime->engine(), arguments.window));
  ASSIGN_OR_RETURN(const auto report, Measure(runtime->engine(), tokens, window));

  if (settings.json) return PrintJson(report);
  Print(absl::StrFormat("perplexity %.4f over %d tokens; log-likelihood %.4f", report.perplexity(),
                        report.tokens(), report.log_likelihood()));
  if (report.windows() > 1) {
    Note(absl::StrCat("The text took ", report.windows(), " overlapping windows of ", window, "."));
  }
  return absl::OkStatus();
}

}  // namespace repartee
