#include "tools/repartee/explain.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace repartee {
namespace {

std::string OneLine(const std::string& text) {
  return absl::StrReplaceAll(text, {{"\n", " "}, {"\r", ""}});
}

// SCORING_FAILED becomes "scoring failed".
std::string InWords(const std::string& enum_name) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(enum_name), {{"_", " "}});
}

std::string TableRow(const v1::Candidate& candidate) {
  std::string remark;
  if (candidate.filtered()) {
    remark = absl::StrCat("[", InWords(v1::FilterReason_Name(candidate.filter_reason())), "] ");
  } else if (!candidate.finished()) {
    remark = "[cut off] ";
  }
  const v1::Scores& scores = candidate.scores();
  return absl::StrFormat("  %c %6.2f  %4.2f  %4.2f  %4.2f  %4.2f  %s%s\n",
                         candidate.chosen() ? '*' : ' ', candidate.rank_score(), scores.safe(),
                         scores.sensible(), scores.specific(), scores.interesting(), remark,
                         OneLine(candidate.text()));
}

std::string Candidates(const v1::Reply& reply) {
  std::vector<v1::Candidate> candidates(reply.candidates().begin(), reply.candidates().end());
  std::ranges::stable_sort(candidates, std::greater(), [](const v1::Candidate& candidate) {
    return std::tuple(candidate.chosen(), !candidate.filtered(), candidate.finished(),
                      candidate.rank_score());
  });
  std::string table = "      rank  safe  sens  spec  intr  candidate\n";
  for (const v1::Candidate& candidate : candidates) table += TableRow(candidate);
  return table;
}

std::string Research(const v1::Reply& reply) {
  std::string text;
  for (const v1::ResearchStep& step : reply.research()) {
    absl::StrAppend(&text, "  query: ", step.withheld() ? "[withheld] " : "", OneLine(step.query()),
                    "\n");
    if (step.results().empty() && !step.withheld()) text += "    nothing found\n";
    for (const v1::ToolResult& result : step.results()) {
      absl::StrAppend(&text, "    ", result.tool(), ": ", OneLine(result.text()), "\n");
    }
  }
  return text;
}

}  // namespace

std::string TextWithCitations(const v1::Reply& reply) {
  std::string text = reply.text();
  for (const v1::Citation& citation : reply.citations()) {
    absl::StrAppend(&text, "\n  Source: ", OneLine(citation.title()),
                    citation.title().empty() || citation.url().empty() ? "" : ", ",
                    OneLine(citation.url()));
  }
  return text;
}

std::string Explain(const v1::Reply& reply) {
  const v1::Usage& usage = reply.usage();
  const v1::Timing& timing = reply.timing();
  return absl::StrCat(
      Candidates(reply), Research(reply),
      absl::StrFormat("  %s; %s scores; seed %d; %d prompt tokens, %d of them cached; %d sampled\n",
                      InWords(v1::Outcome_Name(reply.outcome())),
                      InWords(v1::Discriminator_Name(reply.discriminator())), reply.seed(),
                      usage.prompt_tokens(), usage.cached_tokens(), usage.sampled_tokens()),
      absl::StrFormat("  %.2f s: queue %.2f, prefill %.2f, sampling %.2f, scoring %.2f, "
                      "research %.2f, check %.2f",
                      timing.total_seconds(), timing.queue_seconds(), timing.prefill_seconds(),
                      timing.sampling_seconds(), timing.scoring_seconds(),
                      timing.research_seconds(), timing.check_seconds()));
}

}  // namespace repartee
