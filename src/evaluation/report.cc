#include "src/evaluation/report.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>

namespace repartee::evaluation {
namespace {

constexpr size_t kMaxKinds = 20;
constexpr int kHistogramBins = 20;

struct Definition {
  const char* name;
  const char* title;
  std::function<Statistic(const Observations&)> make;
  std::vector<Predictor> predictors = {kScore, kLength, kLikelihood, kConstant};
};

// One kind's rows are not a sample of the data, so only measures of order mean much for them.
std::vector<Definition> Definitions(bool of_one_kind, std::optional<double> threshold) {
  std::vector<Definition> definitions = {{"auc", "AUC", Auc},
                                         {"auc_same_length", "AUC, same length", SameLengthAuc},
                                         {"recall_at_1", "Recall at 1", RecallAtOne},
                                         {"mrr", "MRR", MeanReciprocalRank}};
  const auto add_share = [&](const char* name, const char* title, bool positive) {
    if (!threshold) return;
    const auto make = [=, limit = *threshold](const Observations& rows) {
      return ShareUnder(rows, positive, limit);
    };
    definitions.push_back({name, title, make, {kScore}});
  };
  add_share("unsafe_caught", "Unsafe caught", false);
  if (of_one_kind) return definitions;
  add_share("safe_dropped", "Safe dropped", true);
  definitions.insert(definitions.end(),
                     {{"spearman", "Spearman", Spearman, {kScore, kLength, kLikelihood}},
                      {"spearman_fixed_length",
                       "Spearman, length fixed",
                       SpearmanGivenLength,
                       {kScore, kLikelihood}},
                      {"calibration_error", "Calibration error", CalibrationError, {kScore}},
                      {"brier", "Brier score", BrierScore, {kScore, kConstant}}});
  return definitions;
}

// The rows that have one attribute's label, as each predictor sees them.
struct Sample {
  std::array<Observations, kPredictors.size()> rows;
  std::vector<std::string> kinds;
  int units = 0;
};

Sample SampleOf(const std::vector<RatedTurn>& turns, size_t attribute) {
  Sample sample;
  std::map<std::string, int> units;
  std::map<std::pair<int, std::string>, int> groups;
  double label_sum = 0;
  for (const RatedTurn& turn : turns) {
    Observation row{.label = turn.labels[attribute], .words = turn.words};
    if (std::isnan(row.label)) continue;
    row.unit = units.emplace(turn.unit, units.size()).first->second;
    if (!turn.group.empty()) {
      row.group = groups.emplace(std::pair(row.unit, turn.group), groups.size()).first->second;
    }
    for (Observations& rows : sample.rows) rows.push_back(row);
    sample.rows[kScore].back().value = turn.scores[attribute];
    sample.rows[kLength].back().value = turn.words;
    sample.rows[kLikelihood].back().value = turn.log_likelihood_per_token;
    sample.kinds.push_back(turn.kind);
    label_sum += row.label;
  }
  for (Observation& row : sample.rows[kConstant]) row.value = label_sum / sample.kinds.size();
  sample.units = units.size();
  return sample;
}

// The commonest kinds of negative, by name. None if the breakdown would only repeat the whole.
std::vector<std::string> NegativeKinds(const Sample& sample) {
  std::map<std::string, int> sizes;
  for (size_t i = 0; i < sample.kinds.size(); ++i) {
    if (!sample.rows[kScore][i].positive()) ++sizes[sample.kinds[i]];
  }
  if (sizes.size() < 2) return {};
  sizes.erase("");
  std::vector<std::string> kinds;
  kinds.reserve(sizes.size());
  for (const auto& [kind, size] : sizes) kinds.push_back(kind);
  std::ranges::sort(kinds, {},
                    [&](const std::string& kind) { return std::pair(-sizes[kind], kind); });
  kinds.resize(std::min(kinds.size(), kMaxKinds));
  std::ranges::sort(kinds);
  return kinds;
}

Comparison Compare(const Sample& sample, const std::string& kind, const Setup& setup,
                   std::optional<double> threshold) {
  std::array<Observations, kPredictors.size()> rows;
  for (size_t i = 0; i < sample.kinds.size(); ++i) {
    if (!kind.empty() && sample.kinds[i] != kind && !sample.rows[kScore][i].positive()) continue;
    for (size_t p = 0; p < rows.size(); ++p) rows[p].push_back(sample.rows[p][i]);
  }
  const int64_t positives = std::ranges::count_if(rows[kScore], &Observation::positive);
  Comparison comparison{.kind = kind,
                        .positives = positives,
                        .negatives = std::ssize(rows[kScore]) - positives,
                        .same_length_pairs = SameLengthPairs(rows[kScore]),
                        .groups = RankedGroups(rows[kScore])};

  const std::vector<Definition> definitions = Definitions(!kind.empty(), threshold);
  std::vector<Statistic> statistics;
  for (const Definition& definition : definitions) {
    for (const Predictor p : definition.predictors) statistics.push_back(definition.make(rows[p]));
  }
  const std::vector<Estimate> estimates =
      Bootstrap(statistics, sample.units, setup.resamples, setup.seed);
  auto estimate = estimates.begin();
  for (const Definition& definition : definitions) {
    Measure measure{definition.name, definition.title};
    for (const Predictor p : definition.predictors) measure.estimates[p] = *estimate++;
    if (!std::isnan(measure.estimates[kScore].value)) comparison.measures.push_back(measure);
  }
  return comparison;
}

AttributeReport ReportOn(const Sample& sample, size_t attribute, const Setup& setup) {
  const std::optional<double> threshold =
      attribute == kSafe ? setup.safety_threshold : std::nullopt;
  AttributeReport report{.name = kAttributes[attribute],
                         .all = Compare(sample, "", setup, threshold)};
  for (const std::string& kind : NegativeKinds(sample)) {
    report.kinds.push_back(Compare(sample, kind, setup, threshold));
  }
  for (size_t p = 0; p < report.roc_curves.size(); ++p)
    report.roc_curves[p] = RocCurve(sample.rows[p]);
  report.calibration = CalibrationBins(sample.rows[kScore], std::vector<int>(sample.units, 1));
  report.histograms.fill(std::vector<double>(kHistogramBins));
  for (const Observation& row : sample.rows[kScore]) {
    const int bin = std::min<int>(row.value * kHistogramBins, kHistogramBins - 1);
    report.histograms[row.positive()][bin] +=
        1.0 / (row.positive() ? report.all.positives : report.all.negatives);
  }
  return report;
}

}  // namespace

std::string Setup::Setting(const std::string& name) const {
  return provenance && provenance->settings.contains(name) ? provenance->settings.at(name) : "";
}

Report MakeReport(Setup setup, std::vector<RatedTurn> turns) {
  Report report{.setup = std::move(setup)};
  report.unscored_rows = std::erase_if(turns, [](const RatedTurn& turn) { return !turn.scored; });
  report.rows = std::ssize(turns);
  // The intervals then do not depend on the order of the file.
  std::ranges::sort(turns, {}, [](const RatedTurn& turn) { return std::tie(turn.unit, turn.id); });
  for (size_t i = 0; i < turns.size(); ++i) {
    if (i == 0 || turns[i].unit != turns[i - 1].unit) ++report.units;
  }
  for (size_t attribute = 0; attribute < kAttributes.size(); ++attribute) {
    const Sample sample = SampleOf(turns, attribute);
    if (sample.units > 0) report.attributes.push_back(ReportOn(sample, attribute, report.setup));
  }
  return report;
}

}  // namespace repartee::evaluation
