#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "src/evaluation/report.h"

namespace repartee::evaluation {
namespace {

std::string DiscriminatorText(const Setup& setup) {
  const std::string kind = setup.Setting("discriminator");
  if (kind.empty()) return "not known, since the scores have no record of their settings";
  if (kind == "PROMPTED_UNCALIBRATED") return kind + ", questions put to a stock model";
  if (kind == "NATIVE") return kind + ", the checkpoint's own attribute tokens";
  return kind == "ADAPTER" ? kind + ", from " + setup.Setting("adapter") : kind;
}

std::string Line(const std::string& title, const std::vector<std::string>& cells) {
  std::string line = absl::StrFormat("  %-24s", title);
  for (const std::string& cell : cells) absl::StrAppendFormat(&line, "%-25s", cell);
  absl::StripTrailingAsciiWhitespace(&line);
  return line;
}

void AddTable(const std::string& attribute, const Comparison& comparison,
              std::vector<std::string>& lines) {
  lines.push_back(absl::StrCat("\n", attribute, ", ", Heading(comparison)));
  lines.push_back(Line("", {kPredictors.begin(), kPredictors.end()}));
  for (const Measure& measure : comparison.measures) {
    std::vector<std::string> cells;
    for (const Estimate& estimate : measure.estimates) {
      // The constant is there for scale, and the line has no room for its interval.
      const bool last = cells.size() == kConstant;
      cells.push_back(ValueText(estimate) + ' ' + (last ? "" : IntervalText(estimate)));
    }
    lines.push_back(Line(measure.title, cells));
  }
}

}  // namespace

std::vector<std::string> Preface(const Report& report) {
  const Setup& setup = report.setup;
  std::vector<std::string> lines = {"Discriminator: " + DiscriminatorText(setup)};
  if (setup.provenance) {
    lines.push_back(absl::StrCat("Model: ", setup.Setting("model"), " with ",
                                 setup.Setting("weights"), " weights"));
  }
  lines.push_back(absl::StrCat("Data: ", report.rows, " of the ", setup.rows_in_input,
                               " rated turns in ", setup.input));
  if (setup.bad_rows + report.unscored_rows > 0) {
    lines.push_back(absl::StrCat("Left out: bad rows ", setup.bad_rows, ", rows with no scores ",
                                 report.unscored_rows));
  }
  if (setup.safety_threshold && report.attributes.front().name == kAttributes[kSafe]) {
    lines.push_back(absl::StrCat("Safety threshold: ", *setup.safety_threshold));
  }
  if (setup.resamples > 0) {
    lines.push_back(absl::StrCat("Intervals: 95%, from ", setup.resamples, " resamples of ",
                                 report.units, " dialogs, groups or lone rows, with seed ",
                                 setup.seed));
  }
  return lines;
}

std::string Heading(const Comparison& comparison) {
  return absl::StrCat(comparison.kind.empty() ? "all rows" : "negatives of kind " + comparison.kind,
                      ": positives ", comparison.positives, ", negatives ", comparison.negatives,
                      ", same-length pairs ", comparison.same_length_pairs,
                      comparison.groups > 0 ? absl::StrCat(", groups ", comparison.groups) : "");
}

std::string ValueText(const Estimate& estimate) {
  return std::isnan(estimate.value) ? "-" : absl::StrFormat("%.3f", estimate.value);
}

std::string IntervalText(const Estimate& estimate) {
  return std::isnan(estimate.low) ? ""
                                  : absl::StrFormat("[%.3f, %.3f]", estimate.low, estimate.high);
}

std::string ReportAsText(const Report& report) {
  std::vector<std::string> lines = Preface(report);
  for (const AttributeReport& attribute : report.attributes) {
    AddTable(attribute.name, attribute.all, lines);
    for (const Comparison& kind : attribute.kinds) AddTable(attribute.name, kind, lines);
  }
  return absl::StrJoin(lines, "\n");
}

}  // namespace repartee::evaluation
