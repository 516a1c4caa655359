// The fixture of the operation suite. A helper whose back-end call fails throws, which ends the
// test with that call's status.
#pragma once

#include <gtest/gtest.h>

#include <limits>
#include <memory>
#include <random>
#include <span>
#include <vector>

#include "tests/backend/batches.h"
#include "tests/backend/reference.h"
#include "tests/backend/subject.h"
#include "tests/backend/table.h"

namespace repartee {

inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

// Throws unless `status` is OK.
void Require(const absl::Status& status);

// Bounds for IsNear, by what a result has passed through.
struct ErrorBounds {
  double narrow;     // Storage in a narrow buffer.
  double weight;     // One weight, read back from its matrix.
  double product;    // A matrix of weights.
  double attention;  // The cache and the softmax.
};

// A buffer on the back end, and the shape that it was made with.
struct Buffer {
  Activations& operator*() const { return *activations; }

  std::unique_ptr<Activations> activations;
  int capacity = 0;
  int columns = 0;
};

// An attention layer on the back end, beside its reference.
struct TestLayer {
  Attention attention;
  std::vector<std::unique_ptr<Vector>> vectors;
  std::unique_ptr<KvCache> cache;
  Buffer qkv;
  Buffer out;
  reference::AttentionLayer reference;
};

class OperationTest : public testing::TestWithParam<Subject> {
 protected:
  static constexpr StepLimits kLimits{.rows = 304, .readouts = 24, .draws = 200, .lookups = 200};
  // For float32 arithmetic on wide buffers.
  static constexpr double kWideBound = 1e-5;

  void SetUp() override;

  Table Random(int rows, int columns, float deviation = 1) {
    return RandomTable(random_, rows, columns, deviation);
  }
  // Keeps the size of what it multiplies.
  Table RandomWeights(int outputs, int inputs);

  std::unique_ptr<Matrix> Load(const Table& weights, std::vector<float> bias = {},
                               bool gated = false);
  std::unique_ptr<Vector> Load(std::span<const float> values);
  Buffer NewBuffer(int columns, Precision precision, RowSet rows = RowSet::kAll);
  // Every slot of its cache starts as NaN.
  TestLayer NewLayer(const reference::AttentionSettings& settings, int pages);

  // Fills a buffer's leading rows, and the rows just past them with NaN.
  void Write(const Table& table, const Buffer& to);
  void Poison(int rows, const Buffer& buffer) { Write(Table(rows, buffer.columns, kNan), buffer); }
  Table Read(const Buffer& from, int rows);

  StepResult Step(const Batch& batch, const std::function<void()>& forward,
                  bool repeatable = false);
  StepResult Collect();

  // Checks a step's draws and lookups against the logits that the back end itself computed.
  static void ExpectResult(const StepResult& result, const Batch& batch, const Table& logits,
                           int token_count);

  std::unique_ptr<Backend> backend_;
  ErrorBounds bounds_{};
  std::mt19937 random_;
};

}  // namespace repartee
