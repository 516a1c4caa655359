#include "src/dialog/research.h"

#include <algorithm>
#include <array>
#include <map>
#include <string>

#include "src/base/status.h"
#include "src/dialog/tokens.h"
#include "src/dialog/wording.h"

namespace repartee {
namespace {

// Empty when the model addresses the user instead.
absl::StatusOr<std::string> NextQuery(const Draft& draft, std::span<const Finding> findings,
                                      const ResearchPrompts& prompts, Speaker& speaker) {
  ASSIGN_OR_RETURN(Tokens prompt, prompts.ForChoice(draft, findings));
  if (prompt.empty()) return "";
  ASSIGN_OR_RETURN(const bool to_toolset, speaker.PrefersFirst(prompt, prompts.choice()));
  if (!to_toolset) return "";
  Append(prompt, prompts.open_query());
  ASSIGN_OR_RETURN(const Utterance query,
                   speaker.Write(std::move(prompt), ResearchPrompts::kMaxQueryTokens,
                                 std::array{std::string("\n")}));
  // Half of an expression would be answered, and wrongly.
  return query.finished ? std::string(TrimSpace(query.text)) : "";
}

}  // namespace

absl::StatusOr<Research> RunResearch(const Draft& draft, const v1::Options& options,
                                     const ResearchPrompts& prompts, const Toolset& toolset,
                                     Speaker& speaker) {
  speaker.Announce(v1::RESEARCHING);
  Research research;
  std::vector<Finding>& findings = research.findings;
  std::map<std::string, std::vector<ToolResult>> answers;
  while (std::ssize(findings) < options.max_queries()) {
    ASSIGN_OR_RETURN(std::string query, NextQuery(draft, findings, prompts, speaker));
    if (query.empty()) break;
    const size_t times_asked = std::ranges::count(findings, query, &Finding::query);
    std::vector<ToolResult>& results = answers[query];
    if (times_asked == 0) {
      results = toolset.Query(query, speaker.stop()).results;
      // The calculator would confirm a guess, as in "8 = 8".
      std::erase_if(results, [&](const ToolResult& result) { return result.text == query; });
    } else if (times_asked >= results.size()) {
      break;  // The model has seen all that this query gives.
    }
    Finding& finding = findings.emplace_back(Finding{.query = std::move(query)});
    if (times_asked < results.size()) finding.result = results[times_asked];
  }
  if (std::ranges::none_of(findings, [](const Finding& one) { return one.result.has_value(); })) {
    return research;
  }

  ASSIGN_OR_RETURN(Tokens prompt, prompts.ForRewrite(draft, findings, options.max_tokens()));
  if (prompt.empty()) return research;
  speaker.Announce(v1::REWRITING);
  const std::vector<std::string> stop(options.stop().begin(), options.stop().end());
  ASSIGN_OR_RETURN(research.rewrite, speaker.Write(std::move(prompt), options.max_tokens(), stop));
  return research;
}

}  // namespace repartee
