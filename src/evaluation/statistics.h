// Measures of agreement between a predictor and people's labels, with bootstrap intervals.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <vector>

namespace repartee::evaluation {

// The value of a measure that its rows do not define, such as an AUC with no negatives.
inline constexpr double kUndefined = std::numeric_limits<double>::quiet_NaN();

struct Observation {
  double label = 0;  // From 0 to 1.
  double value = 0;  // The predictor's; higher claims better. Never NaN.
  int words = 0;
  int unit = 0;    // What the bootstrap draws whole. They are numbered from 0.
  int group = -1;  // Replies to one context, all of one unit. -1 for none.

  bool positive() const { return label >= 0.5; }
};
using Observations = std::vector<Observation>;

// A measure of the data in which each unit stands `counts[unit]` times. Making one sorts the rows,
// so that each call is linear in them.
using Statistic = std::function<double(std::span<const int> counts)>;

// The share of positive-negative pairs that the predictor puts in order. A tie counts half.
Statistic Auc(Observations rows);
// The same over only the pairs with equal word counts, all lengths pooled.
Statistic SameLengthAuc(Observations rows);
int64_t SameLengthPairs(const Observations& rows);

Statistic Spearman(Observations rows);
// The partial correlation of the ranks, given the ranks of the word counts.
Statistic SpearmanGivenLength(Observations rows);

// Means over the groups that have both classes: whether the first row is positive, and the
// reciprocal rank of the first positive. Ties give what a random order would on average.
Statistic RecallAtOne(Observations rows);
Statistic MeanReciprocalRank(Observations rows);
int RankedGroups(Observations rows);

// The share of one class whose value is under `threshold`.
Statistic ShareUnder(const Observations& rows, bool positive, double threshold);

// These need values from 0 to 1, and take labels as they are, not as classes.
inline constexpr int kCalibrationBins = 10;
struct CalibrationBin {
  double rows = 0;
  double mean_value = 0;
  double mean_label = 0;
};
std::vector<CalibrationBin> CalibrationBins(const Observations& rows, std::span<const int> counts);
Statistic CalibrationError(Observations rows);
Statistic BrierScore(const Observations& rows);

struct Point {
  double x = 0;
  double y = 0;
};
// The shares of negatives (x) and positives (y) at or over each value. Empty without both classes.
std::vector<Point> RocCurve(Observations rows);

struct Estimate {
  double value = kUndefined;
  // A 95% percentile interval. Undefined if 2.5% of the resamples are, as when the measure rests
  // on three units or fewer.
  double low = kUndefined;
  double high = kUndefined;
};

// Every statistic sees the same resamples, which depend only on `units` and `seed`.
std::vector<Estimate> Bootstrap(std::span<const Statistic> statistics, int units, int resamples,
                                uint64_t seed);

}  // namespace repartee::evaluation
