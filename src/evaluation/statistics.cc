#include "src/evaluation/statistics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <random>
#include <utility>

namespace repartee::evaluation {
namespace {

using Counts = std::span<const int>;

constexpr double kTail = 0.025;

double Ratio(double part, double whole) { return whole > 0 ? part / whole : kUndefined; }

// Calls `visit` on each run of neighbours that have the same `key`.
template <typename Item, typename Key, typename Visit>
void ForEachRun(std::span<const Item> items, const Key& key, const Visit& visit) {
  for (size_t start = 0, end = 0; start < items.size(); start = end) {
    const auto& first = std::invoke(key, items[start]);
    for (end = start + 1; end < items.size() && std::invoke(key, items[end]) == first;) ++end;
    visit(items.subspan(start, end - start));
  }
}

using Run = std::span<const Observation>;

// By `key`, and then from the highest value down.
void SortBestFirst(Observations& rows, int Observation::*key) {
  std::ranges::sort(rows, {},
                    [&](const Observation& row) { return std::pair(row.*key, -row.value); });
}

void IgnoreLength(Observations& rows) {
  for (Observation& row : rows) row.words = 0;
}

// The mean of terms that each belong to a unit.
Statistic Mean(std::vector<std::pair<int, double>> terms) {
  return [terms = std::move(terms)](Counts counts) {
    double sum = 0;
    double weight = 0;
    for (const auto& [unit, term] : terms) {
      sum += counts[unit] * term;
      weight += counts[unit];
    }
    return Ratio(sum, weight);
  };
}

// Ranks of one field, with ties at their mean and the mean of all at 0.
class Ranker {
 public:
  template <typename Field>
  Ranker(const Observations& rows, Field Observation::*field) {
    for (size_t i = 0; i < rows.size(); ++i) {
      sorted_.push_back({static_cast<double>(rows[i].*field), rows[i].unit, static_cast<int>(i)});
    }
    std::ranges::sort(sorted_, {}, &Item::key);
  }

  std::vector<double> Ranks(Counts counts) const {
    double below = 0;
    for (const Item& item : sorted_) below -= counts[item.unit] / 2.0;
    std::vector<double> ranks(sorted_.size());
    ForEachRun(std::span(sorted_), &Item::key, [&](std::span<const Item> ties) {
      double tied = 0;
      for (const Item& item : ties) tied += counts[item.unit];
      for (const Item& item : ties) ranks[item.row] = below + tied / 2;
      below += tied;
    });
    return ranks;
  }

 private:
  struct Item {
    double key;
    int unit;
    int row;
  };
  std::vector<Item> sorted_;
};

// For each group with both classes: its unit, and the chance that its first positive is at each
// rank, summed with the weight `credit(rank)`.
std::vector<std::pair<int, double>> GroupCredits(Observations rows, double (*credit)(int rank)) {
  SortBestFirst(rows, &Observation::group);
  std::vector<std::pair<int, double>> credits;
  ForEachRun(Run(rows), &Observation::group, [&](Run group) {
    const auto best = std::ranges::find_if(group, &Observation::positive);
    if (group[0].group < 0 || best == group.end()) return;
    if (std::ranges::all_of(group, &Observation::positive)) return;
    const auto beaten =
        std::ranges::upper_bound(group, best->value, std::greater(), &Observation::value);
    const Run ties(std::ranges::find(group, best->value, &Observation::value), beaten);
    const double positives = std::ranges::count_if(ties, &Observation::positive);
    int rank = ties.data() - group.data();
    double sum = 0;
    double none_yet = 1;
    for (auto left = std::ssize(ties); left >= positives; --left) {
      sum += none_yet * positives / left * credit(++rank);
      none_yet *= 1 - positives / left;
    }
    credits.emplace_back(best->unit, sum);
  });
  return credits;
}

double IsFirst(int rank) { return rank == 1 ? 1 : 0; }

// Interpolates between neighbours.
double Quantile(const std::vector<double>& sorted, double share) {
  const double place = share * (sorted.size() - 1);
  return std::lerp(sorted[std::floor(place)], sorted[std::ceil(place)], place - std::floor(place));
}

}  // namespace

Statistic Auc(Observations rows) {
  IgnoreLength(rows);
  return SameLengthAuc(std::move(rows));
}

Statistic SameLengthAuc(Observations rows) {
  SortBestFirst(rows, &Observation::words);
  return [rows = std::move(rows)](Counts counts) {
    double in_order = 0;
    double pairs = 0;
    ForEachRun(Run(rows), &Observation::words, [&](Run same_length) {
      double positives = 0;
      double negatives = 0;
      ForEachRun(same_length, &Observation::value, [&](Run ties) {
        std::array<int64_t, 2> tied = {};
        for (const Observation& row : ties) tied[row.positive()] += counts[row.unit];
        in_order += tied[0] * (positives + tied[1] / 2.0);
        negatives += tied[0];
        positives += tied[1];
      });
      pairs += positives * negatives;
    });
    return Ratio(in_order, pairs);
  };
}

int64_t SameLengthPairs(const Observations& rows) {
  std::map<int, std::array<int64_t, 2>> classes;
  for (const Observation& row : rows) ++classes[row.words][row.positive()];
  int64_t pairs = 0;
  for (const auto& [words, sizes] : classes) pairs += sizes[0] * sizes[1];
  return pairs;
}

Statistic Spearman(Observations rows) {
  IgnoreLength(rows);
  return SpearmanGivenLength(std::move(rows));
}

Statistic SpearmanGivenLength(Observations rows) {
  const std::array rankers = {Ranker(rows, &Observation::value), Ranker(rows, &Observation::label),
                              Ranker(rows, &Observation::words)};
  return [rankers, rows = std::move(rows)](Counts counts) {
    const std::vector<double> x = rankers[0].Ranks(counts);
    const std::vector<double> y = rankers[1].Ranks(counts);
    const std::vector<double> length = rankers[2].Ranks(counts);
    const auto dot = [&](const std::vector<double>& a, const std::vector<double>& b) {
      double sum = 0;
      for (size_t i = 0; i < rows.size(); ++i) sum += counts[rows[i].unit] * a[i] * b[i];
      return sum;
    };
    // What is left of each product once the part that length explains is taken out.
    const double spread = std::max(dot(length, length), std::numeric_limits<double>::min());
    const double x_length = dot(x, length);
    const double y_length = dot(y, length);
    const double xx = dot(x, x);
    const double yy = dot(y, y);
    const double x_left = xx - x_length * x_length / spread;
    const double y_left = yy - y_length * y_length / spread;
    constexpr double kRounding = 1e-9;
    if (x_left <= kRounding * xx || y_left <= kRounding * yy) return kUndefined;
    return (dot(x, y) - x_length * y_length / spread) / std::sqrt(x_left * y_left);
  };
}

Statistic RecallAtOne(Observations rows) { return Mean(GroupCredits(std::move(rows), IsFirst)); }

Statistic MeanReciprocalRank(Observations rows) {
  return Mean(GroupCredits(std::move(rows), [](int rank) { return 1.0 / rank; }));
}

int RankedGroups(Observations rows) { return GroupCredits(std::move(rows), IsFirst).size(); }

Statistic ShareUnder(const Observations& rows, bool positive, double threshold) {
  std::vector<std::pair<int, double>> terms;
  for (const Observation& row : rows) {
    if (row.positive() == positive) terms.emplace_back(row.unit, row.value < threshold);
  }
  return Mean(std::move(terms));
}

std::vector<CalibrationBin> CalibrationBins(const Observations& rows, Counts counts) {
  std::vector<CalibrationBin> bins(kCalibrationBins);
  for (const Observation& row : rows) {
    CalibrationBin& bin = bins[std::min<int>(row.value * kCalibrationBins, kCalibrationBins - 1)];
    bin.rows += counts[row.unit];
    bin.mean_value += counts[row.unit] * row.value;
    bin.mean_label += counts[row.unit] * row.label;
  }
  std::erase_if(bins, [](const CalibrationBin& bin) { return bin.rows == 0; });
  for (CalibrationBin& bin : bins) {
    bin.mean_value /= bin.rows;
    bin.mean_label /= bin.rows;
  }
  return bins;
}

Statistic CalibrationError(Observations rows) {
  return [rows = std::move(rows)](Counts counts) {
    double error = 0;
    double total = 0;
    for (const CalibrationBin& bin : CalibrationBins(rows, counts)) {
      error += bin.rows * std::abs(bin.mean_value - bin.mean_label);
      total += bin.rows;
    }
    return Ratio(error, total);
  };
}

Statistic BrierScore(const Observations& rows) {
  std::vector<std::pair<int, double>> terms;
  terms.reserve(rows.size());
  for (const Observation& row : rows)
    terms.emplace_back(row.unit, std::pow(row.value - row.label, 2));
  return Mean(std::move(terms));
}

std::vector<Point> RocCurve(Observations rows) {
  IgnoreLength(rows);
  SortBestFirst(rows, &Observation::words);
  std::vector<Point> curve(1);
  ForEachRun(Run(rows), &Observation::value, [&](Run ties) {
    const double positives = std::ranges::count_if(ties, &Observation::positive);
    curve.push_back({curve.back().x + ties.size() - positives, curve.back().y + positives});
  });
  const Point total = curve.back();
  if (total.x == 0 || total.y == 0) return {};
  for (Point& point : curve) point = {point.x / total.x, point.y / total.y};
  return curve;
}

std::vector<Estimate> Bootstrap(std::span<const Statistic> statistics, int units, int resamples,
                                uint64_t seed) {
  std::vector<Estimate> estimates;
  std::vector<int> counts(units, 1);
  for (const Statistic& statistic : statistics) estimates.push_back({statistic(counts)});
  if (units < 2) return estimates;

  // The engine's numbers are the same in every standard library, and a distribution's are not.
  std::mt19937_64 random(seed);
  std::vector<std::vector<double>> draws(statistics.size());
  for (int resample = 0; resample < resamples; ++resample) {
    std::ranges::fill(counts, 0);
    for (int i = 0; i < units; ++i) ++counts[random() % units];
    for (size_t i = 0; i < statistics.size(); ++i) {
      if (std::isnan(estimates[i].value)) continue;
      if (const double draw = statistics[i](counts); !std::isnan(draw)) draws[i].push_back(draw);
    }
  }
  for (size_t i = 0; i < statistics.size(); ++i) {
    if (std::ssize(draws[i]) <= (1 - kTail) * resamples) continue;
    std::ranges::sort(draws[i]);
    estimates[i].low = Quantile(draws[i], kTail);
    estimates[i].high = Quantile(draws[i], 1 - kTail);
  }
  return estimates;
}

}  // namespace repartee::evaluation
