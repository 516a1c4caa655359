#include "tests/backend/table.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace repartee {

Table RandomTable(std::mt19937& random, int rows, int columns, float deviation) {
  Table table(rows, columns);
  std::uniform_real_distribution<float> spread(0.6F, 1.4F);
  for (int row = 0; row < rows; ++row) {
    const float limit = std::numbers::sqrt3_v<float> * deviation * spread(random);
    std::ranges::copy(RandomValues(random, columns, -limit, limit), table[row].begin());
  }
  return table;
}

std::vector<float> RandomValues(std::mt19937& random, int count, float low, float high) {
  std::uniform_real_distribution<float> uniform(low, high);
  std::vector<float> values(count);
  for (float& value : values) value = uniform(random);
  return values;
}

testing::AssertionResult IsNear(const Table& actual, const Table& expected, double bound) {
  if (actual.rows != expected.rows || actual.columns != expected.columns) {
    return testing::AssertionFailure() << "the shapes differ";
  }
  int wrong = 0;
  testing::Message examples;
  for (int row = 0; row < expected.rows; ++row) {
    double squares = 0;
    for (const double value : expected[row]) squares += value * value;
    const double typical = std::sqrt(squares / expected.columns);
    for (int column = 0; column < expected.columns; ++column) {
      const double got = actual[row][column];
      const double wanted = expected[row][column];
      const double allowed = bound * (std::abs(wanted) + typical);
      if (std::abs(got - wanted) <= allowed || ++wrong > 6) continue;
      examples << "\n  [" << row << ", " << column << "] is " << got << ", not within " << allowed
               << " of " << wanted;
    }
  }
  if (wrong == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << wrong << " of " << expected.rows << " x "
                                     << expected.columns << " values are wrong:" << examples;
}

}  // namespace repartee
