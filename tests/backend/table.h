// Host matrices for the operation suite: seeded inputs, and the comparison of results.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <random>
#include <span>
#include <vector>

namespace repartee {

// [rows, columns]. References compute in double precision and round once, into one of these.
struct Table {
  Table() = default;
  Table(int rows, int columns, float value = 0)
      : rows(rows), columns(columns), values(static_cast<size_t>(rows) * columns, value) {}

  std::span<float> operator[](int row) { return {&values[Offset(row)], Offset(1)}; }
  std::span<const float> operator[](int row) const { return {&values[Offset(row)], Offset(1)}; }
  size_t Offset(int row) const { return static_cast<size_t>(row) * columns; }

  int rows = 0;
  int columns = 0;
  std::vector<float> values;
};

// Values around zero with a deviation near `deviation`. It differs from row to row, so that a
// quantisation scale taken from the wrong row shows.
Table RandomTable(std::mt19937& random, int rows, int columns, float deviation = 1);
std::vector<float> RandomValues(std::mt19937& random, int count, float low, float high);

// Succeeds when each value is within `bound` * (its size + the root mean square of its row).
testing::AssertionResult IsNear(const Table& actual, const Table& expected, double bound);

}  // namespace repartee
