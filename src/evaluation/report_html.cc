#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "src/evaluation/plots.h"
#include "src/evaluation/report.h"

namespace repartee::evaluation {
namespace {

// These stay apart for colour-blind readers.
constexpr char kBlue[] = "#0072b2";
constexpr char kOrange[] = "#e69f00";
constexpr char kGreen[] = "#009e73";
constexpr char kRed[] = "#d55e00";
constexpr char kGrey[] = "#888";

constexpr char kHead[] = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Repartee evaluation</title>
<style>
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif; }
body { max-width: 66rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #8886; }
li, caption { overflow-wrap: anywhere; }
.plots { display: flex; flex-wrap: wrap; gap: 1rem; }
figure { flex: 1 1 16rem; max-width: 22rem; margin: 0; text-align: center; }
figure p { margin: 0; font-size: 0.85rem; }
figure span { margin: 0 0.3rem; white-space: nowrap; }
figcaption, caption { font-weight: 600; }
.table { overflow-x: auto; margin-top: 1.5rem; }
table { width: 100%; min-width: 52rem; table-layout: fixed; border-collapse: collapse; }
caption, th, td { padding: 0.2rem 0.5rem; text-align: left; font-variant-numeric: tabular-nums; }
tr { border-bottom: 1px solid #8883; }
th[scope=row] { font-weight: 400; }
td:nth-child(2) { font-weight: 600; }
small { font-weight: 400; opacity: 0.7; }
</style>
<h1>Repartee evaluation</h1>
)";

constexpr char kKey[] = R"(<h2>How to read this</h2>
<ul>
<li>A reply is positive when its label is at least 0.5. <i>Score</i> is the discriminator's. The
baselines are the reply's word count, its log-likelihood for each token, and a constant.
<li>AUC is the share of positive-negative pairs that are put in order. <i>Same length</i> counts only
pairs with equal word counts.
<li>Recall at 1 is how often a group's top reply is positive. MRR is the mean reciprocal rank of its
first positive.
<li>Spearman compares ranks with the labels' ranks. <i>Length fixed</i> first takes out of both what
the word count explains.
<li>Calibration error and the Brier score compare scores with labels, and lower is better.
</ul>
</html>
)";

Series Diagonal(const char* name) { return {name, kGrey, {{0, 0}, {1, 1}}, Series::kGuide}; }

Plot RocPlot(const AttributeReport& attribute) {
  const auto curve = [&](Predictor p, const char* colour) {
    return Series{kPredictors[p], colour, attribute.roc_curves[p]};
  };
  return {
      "ROC curves",
      "Negatives kept",
      "Positives kept",
      1,
      {Diagonal(""), curve(kLength, kOrange), curve(kLikelihood, kGreen), curve(kScore, kBlue)}};
}

Plot CalibrationPlot(const AttributeReport& attribute) {
  const double most = std::ranges::max(attribute.calibration, {}, &CalibrationBin::rows).rows;
  Series bins{"score; larger dots hold more rows", kBlue};
  for (const CalibrationBin& bin : attribute.calibration) {
    bins.points.push_back({bin.mean_value, bin.mean_label});
    bins.sizes.push_back(bin.rows / most);
  }
  return {"Calibration", "Mean score", "Mean label", 1, {Diagonal("ideal"), bins}};
}

Plot HistogramPlot(const AttributeReport& attribute, std::optional<double> threshold) {
  Plot plot{"Scores by class", "Score", "Share of the class", 0.1};
  for (const bool positive : {false, true}) {
    const std::vector<double>& shares = attribute.histograms[positive];
    Series steps{
        positive ? "positives" : "negatives", positive ? kBlue : kRed, {{0, 0}}, Series::kArea};
    const double width = 1.0 / shares.size();
    for (size_t i = 0; i < shares.size(); ++i) {
      steps.points.insert(steps.points.end(),
                          {{i * width, shares[i]}, {(i + 1) * width, shares[i]}});
      plot.y_end = std::clamp(std::ceil(shares[i] * 10) / 10, plot.y_end, 1.0);
    }
    steps.points.push_back({1, 0});
    plot.series.push_back(steps);
  }
  if (threshold && attribute.name == kAttributes[kSafe]) {
    plot.series.push_back(
        {"threshold", kGrey, {{*threshold, 0}, {*threshold, plot.y_end}}, Series::kGuide});
  }
  return plot;
}

std::string Table(const Comparison& comparison) {
  std::string html = absl::StrCat(R"(<div class="table"><table><caption>For )",
                                  EscapeHtml(Heading(comparison)), "</caption>\n<tr><td>");
  for (const char* predictor : kPredictors) absl::StrAppend(&html, "<th scope=col>", predictor);
  for (const Measure& measure : comparison.measures) {
    absl::StrAppend(&html, "\n<tr><th scope=row>", measure.title);
    for (const Estimate& estimate : measure.estimates) {
      absl::StrAppend(&html, "<td>", ValueText(estimate), " <small>", IntervalText(estimate),
                      "</small>");
    }
  }
  return html + "\n</table></div>\n";
}

}  // namespace

std::string ReportAsHtml(const Report& report) {
  std::string html = absl::StrCat(kHead, "<ul>\n");
  for (const std::string& line : Preface(report))
    absl::StrAppend(&html, "<li>", EscapeHtml(line), "\n");
  html += "</ul>\n";
  for (const AttributeReport& attribute : report.attributes) {
    absl::StrAppend(&html, "<h2>", attribute.name, "</h2>\n<div class=\"plots\">\n");
    if (!attribute.roc_curves[kScore].empty()) html += PlotAsHtml(RocPlot(attribute));
    absl::StrAppend(&html, PlotAsHtml(CalibrationPlot(attribute)),
                    PlotAsHtml(HistogramPlot(attribute, report.setup.safety_threshold)), "</div>\n",
                    Table(attribute.all));
    for (const Comparison& kind : attribute.kinds) html += Table(kind);
  }
  return html + kKey;
}

}  // namespace repartee::evaluation
