// What `repartee eval` finds, and the three forms that it takes.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "src/evaluation/rated_turns.h"
#include "src/evaluation/statistics.h"
#include "src/jobs/provenance.h"

namespace repartee::evaluation {

// The discriminator, then its baselines: the reply's word count, its log-likelihood for each token,
// and the mean label for every reply.
inline constexpr std::array kPredictors = {"score", "length", "likelihood", "constant"};
enum Predictor { kScore, kLength, kLikelihood, kConstant };

struct Measure {
  std::string name;  // In JSON.
  std::string title;
  std::array<Estimate, kPredictors.size()> estimates;
};

// Every positive against every negative, or against those of one kind.
struct Comparison {
  std::string kind;
  int64_t positives = 0;
  int64_t negatives = 0;
  int64_t same_length_pairs = 0;
  int groups = 0;                 // That have both classes.
  std::vector<Measure> measures;  // Only those that are defined for the score.
};

struct AttributeReport {
  std::string name;
  Comparison all;
  std::vector<Comparison> kinds;
  std::array<std::vector<Point>, kConstant> roc_curves;
  std::vector<CalibrationBin> calibration;
  // Of the negatives and of the positives: the share with a score in each equal step from 0 to 1.
  std::array<std::vector<double>, 2> histograms;
};

struct Setup {
  std::string input;
  std::optional<Provenance> provenance;  // Unset for scores from another program.
  std::optional<double> safety_threshold;
  int64_t rows_in_input = 0;  // The good ones, before sampling.
  int64_t bad_rows = 0;
  int resamples = 0;
  uint64_t seed = 0;

  std::string Setting(const std::string& name) const;  // Empty if it is not known.
};

struct Report {
  Setup setup;
  int64_t rows = 0;           // That were measured.
  int64_t unscored_rows = 0;  // That were to be, but have no scores.
  int units = 0;
  std::vector<AttributeReport> attributes;  // Those with labels.
};

Report MakeReport(Setup setup, std::vector<RatedTurn> turns);

std::string ReportAsText(const Report& report);
std::string ReportAsJson(const Report& report);  // On one line.
// One page that loads nothing and runs no script.
std::string ReportAsHtml(const Report& report);

// Wording that the text and the page share.
std::vector<std::string> Preface(const Report& report);
std::string Heading(const Comparison& comparison);
std::string ValueText(const Estimate& estimate);
std::string IntervalText(const Estimate& estimate);

}  // namespace repartee::evaluation
