// Times each operation of the CUDA back end on the LaMDA 8B's shapes, and prints a JSON line for
// each with the least bytes and arithmetic that it needs.
#include <algorithm>
#include <chrono>
#include <iostream>
#include <numeric>
#include <random>
#include <utility>

#include "absl/strings/str_format.h"
#include "src/backend/cuda/cuda_backend.h"
#include "src/base/status.h"

namespace repartee {
namespace {

constexpr int kWidth = 4096;
constexpr int kHidden = 32768;
constexpr int kVocabulary = 32000;
constexpr AttentionShape kHeads = {.query_heads = 64, .kv_heads = 64, .head_size = 128};
constexpr int kInner = kHeads.query_heads * kHeads.head_size;
constexpr int kContext = 1024;
constexpr int kCandidates = 16;
// Weights and caches rotate through this many copies, so that none is found in the L2 cache.
constexpr int kCopies = 4;
constexpr int kCallsPerStep = 32;

// Fills from a table of noise, since zeros run faster than real data.
void FillWithNoise(int64_t offset, std::span<float> values) {
  static const std::vector<float> noise = [] {
    std::vector<float> table(1000003);
    std::mt19937 random(1);
    std::normal_distribution<float> normal(0, 0.3F);
    std::generate(table.begin(), table.end(), [&] { return normal(random); });
    return table;
  }();
  for (size_t done = 0; done < values.size();) {
    const size_t from = (offset + done) % noise.size();
    const size_t count = std::min(values.size() - done, noise.size() - from);
    std::copy_n(&noise[from], count, &values[done]);
    done += count;
  }
}

// Rows of a new sequence, in the slots from `first_slot` on.
Batch Prefill(int rows, int first_slot = 0) {
  Batch batch;
  for (int i = 0; i < rows; ++i) batch.rows.push_back({i, i, first_slot + i});
  batch.pages.resize(CeilDiv(rows, kPageSize));
  std::iota(batch.pages.begin(), batch.pages.end(), first_slot / kPageSize);
  batch.spans = {{0, rows, 0, rows, 0}};
  return batch;
}

constexpr int kTurnSlots = kContext + kCandidates * kPageSize;

// The step in which each candidate of `turns` long turns has 16 keys of its own.
Batch SamplingStep(int turns) {
  Batch batch;
  batch.pages.resize(turns * kTurnSlots / kPageSize);
  std::iota(batch.pages.begin(), batch.pages.end(), 0);
  for (int turn = 0; turn < turns; ++turn) {
    batch.spans.push_back({turn * kCandidates, kCandidates, 0, kContext, turn * kTurnSlots});
    for (int i = 0; i < kCandidates; ++i) {
      const int row = turn * kCandidates + i;
      const int first_slot = turn * kTurnSlots + kContext + i * kPageSize;
      batch.rows.push_back({row, kContext + kPageSize - 1, first_slot + kPageSize - 1});
      batch.spans.push_back({row, 1, kContext, kPageSize, first_slot});
      batch.readouts.push_back(row);
      batch.draws.push_back({row, 40, 1, 1, 0.5F});
    }
  }
  return batch;
}

// One operation, on a back end of its own, since a back end records only one sequence of calls.
class Case {
 public:
  explicit Case(std::unique_ptr<Backend> backend) : backend_(std::move(backend)) {}

  Backend& backend() { return *backend_; }

  absl::StatusOr<std::unique_ptr<Activations>> Noise(int rows, int columns, Precision precision,
                                                     RowSet set = RowSet::kAll) {
    ASSIGN_OR_RETURN(auto buffer, backend_->NewActivations(set, columns, precision));
    std::vector<float> values(static_cast<size_t>(rows) * columns);
    FillWithNoise(0, values);
    RETURN_IF_ERROR(backend_->Upload(values, *buffer));
    return buffer;
  }

  absl::StatusOr<std::vector<std::unique_ptr<Matrix>>> Matrices(int outputs, int inputs,
                                                                bool gated) {
    const auto read = [inputs](int64_t first, int64_t count, float* values) {
      FillWithNoise(first * inputs, {values, static_cast<size_t>(count * inputs)});
    };
    std::vector<std::unique_ptr<Matrix>> matrices(kCopies);
    for (auto& matrix : matrices) {
      ASSIGN_OR_RETURN(matrix, backend_->LoadMatrix({outputs, inputs, read, {}, gated}));
    }
    return matrices;
  }

  // `call` takes the copy to use.
  absl::Status Time(const std::string& name, const Batch& batch, double bytes, double flops,
                    const std::function<void(int)>& call) {
    const auto forward = [&] {
      for (int i = 0; i < kCallsPerStep; ++i) call(i % kCopies);
    };
    // With a step always queued, the time between two results is the GPU's alone.
    std::vector<double> seconds;
    RETURN_IF_ERROR(backend_->Submit(batch, forward, /*repeatable=*/true));
    auto last = std::chrono::steady_clock::now();
    for (int step = 0; step < 9; ++step) {
      RETURN_IF_ERROR(backend_->Submit(batch, forward, /*repeatable=*/true));
      RETURN_IF_ERROR(backend_->Collect().status());
      const auto now = std::chrono::steady_clock::now();
      seconds.push_back(std::chrono::duration<double>(now - std::exchange(last, now)).count());
    }
    RETURN_IF_ERROR(backend_->Collect().status());
    std::sort(seconds.begin() + 2, seconds.end());  // The first two plan and record.
    std::cout << absl::StrFormat(
                     R"({"kernel": "%s", "rows": %d, "seconds": %g, "bytes": %g, "flops": %g})",
                     name, batch.rows.size(), seconds[5] / kCallsPerStep, bytes, flops)
              << std::endl;
    return absl::OkStatus();
  }

 private:
  std::unique_ptr<Backend> backend_;
};

absl::StatusOr<Case> NewCase(WeightFormat weights = WeightFormat::kBf16) {
  ASSIGN_OR_RETURN(auto backend, NewCudaBackend({.weights = weights}));
  return Case(std::move(backend));
}

struct Product {
  const char* name;
  int outputs;
  int inputs;
  Precision precision;
  bool gated = false;
};

// Each row count is a launch shape of its own, so they can share a back end.
absl::Status TimeProduct(const Product& product, WeightFormat format) {
  ASSIGN_OR_RETURN(Case test, NewCase(format));
  ASSIGN_OR_RETURN(const auto matrices,
                   test.Matrices(product.outputs, product.inputs, product.gated));
  ASSIGN_OR_RETURN(const auto in, test.Noise(kContext, product.inputs, Precision::kNarrow));
  ASSIGN_OR_RETURN(const auto out,
                   test.Noise(1, product.outputs / (product.gated ? 2 : 1), product.precision));
  const bool int8 = format == WeightFormat::kInt8;
  const double weights = static_cast<double>(product.outputs) * product.inputs;
  for (const int rows : {16, int8 ? 64 : 128, int8 ? 128 : kContext}) {
    RETURN_IF_ERROR(test.Time(
        absl::StrFormat("%s, %s", product.name, int8 ? "int8" : "bf16"), Prefill(rows),
        weights * (int8 ? 1 : 2), 2 * weights * rows, [&](int copy) {
          if (product.gated) {
            test.backend().LinearActivate(*in, *matrices[copy], GateActivation::kGeluTanh, *out);
          } else {
            test.backend().Linear(*in, *matrices[copy], *out);
          }
        }));
  }
  return absl::OkStatus();
}

absl::Status TimeAttention() {
  constexpr int kTurns = 8;
  ASSIGN_OR_RETURN(Case test, NewCase());
  Backend& backend = test.backend();
  std::vector<float> table(kHeads.query_heads * 129);
  FillWithNoise(0, table);
  ASSIGN_OR_RETURN(const auto bias, backend.LoadVector(table));
  const Attention attention = {.shape = kHeads, .distance_bias = bias.get()};
  ASSIGN_OR_RETURN(const auto qkv, test.Noise(kTurnSlots, 3 * kInner, Precision::kNarrow));
  ASSIGN_OR_RETURN(const auto out, test.Noise(1, kInner, Precision::kNarrow));
  std::vector<std::unique_ptr<KvCache>> caches(kCopies);
  for (auto& cache : caches) {
    ASSIGN_OR_RETURN(cache, backend.NewKvCache(kHeads, kTurns * kTurnSlots / kPageSize));
    for (int turn = 0; turn < kTurns; ++turn) {
      RETURN_IF_ERROR(backend.Submit(
          Prefill(kTurnSlots, turn * kTurnSlots), [&] { backend.StoreKv(attention, *qkv, *cache); },
          /*repeatable=*/false));
      RETURN_IF_ERROR(backend.Collect().status());
    }
  }
  constexpr double kSlotBytes = 2.0 * 2 * kInner;
  constexpr double kPairFlops = 4.0 * kInner;
  const auto attend = [&](int copy) { backend.Attend(attention, *qkv, *caches[copy], *out); };
  for (const int turns : {1, kTurns}) {
    RETURN_IF_ERROR(test.Time("attention, sampling", SamplingStep(turns),
                              kSlotBytes * turns * kTurnSlots,
                              kPairFlops * turns * kCandidates * (kContext + kPageSize), attend));
  }
  RETURN_IF_ERROR(test.Time("attention, prefill", Prefill(kContext), 2 * kSlotBytes * kContext,
                            kPairFlops * kContext * (kContext + 1) / 2, attend));
  for (const int rows : {kCandidates, kContext}) {
    RETURN_IF_ERROR(test.Time("cache write", Prefill(rows), 2 * kSlotBytes * rows, 0,
                              [&](int copy) { backend.StoreKv(attention, *qkv, *caches[copy]); }));
  }
  return absl::OkStatus();
}

absl::Status TimeAddNorm() {
  ASSIGN_OR_RETURN(Case test, NewCase());
  ASSIGN_OR_RETURN(const auto weight, test.backend().LoadVector(std::vector<float>(kWidth, 1)));
  ASSIGN_OR_RETURN(const auto update, test.Noise(kContext, kWidth, Precision::kWide));
  ASSIGN_OR_RETURN(const auto residual, test.Noise(kContext, kWidth, Precision::kWide));
  ASSIGN_OR_RETURN(const auto out, test.Noise(1, kWidth, Precision::kNarrow));
  for (const int rows : {kCandidates, kContext}) {
    RETURN_IF_ERROR(test.Time(
        "residual and norm", Prefill(rows), 14.0 * kWidth * rows, 0,
        [&](int) { test.backend().AddNorm(update.get(), *residual, *weight, 1e-6F, *out); }));
  }
  return absl::OkStatus();
}

absl::Status TimeReadOut() {
  ASSIGN_OR_RETURN(Case test, NewCase());
  ASSIGN_OR_RETURN(const auto heads, test.Matrices(kVocabulary, kWidth, /*gated=*/false));
  ASSIGN_OR_RETURN(const auto in,
                   test.Noise(kCandidates, kWidth, Precision::kNarrow, RowSet::kReadouts));
  ASSIGN_OR_RETURN(const auto logits,
                   test.Noise(1, kVocabulary, Precision::kWide, RowSet::kReadouts));
  constexpr double kWeights = 1.0 * kVocabulary * kWidth;
  return test.Time(
      "head, top-k and draw", SamplingStep(1), 2 * kWeights, 2 * kWeights * kCandidates,
      [&](int copy) { test.backend().ReadOut(*in, *heads[copy], 0, kVocabulary, *logits); });
}

}  // namespace
}  // namespace repartee

int main() {
  using namespace repartee;
  absl::Status status;
  for (const WeightFormat format : {WeightFormat::kBf16, WeightFormat::kInt8}) {
    for (const Product& product :
         {Product{"QKV", 3 * kInner, kWidth, Precision::kNarrow},
          Product{"attention output", kWidth, kInner, Precision::kWide},
          Product{"gate, up and GEGLU", 2 * kHidden, kWidth, Precision::kNarrow, true},
          Product{"down", kWidth, kHidden, Precision::kWide}}) {
      status.Update(TimeProduct(product, format));
    }
  }
  status.Update(TimeAttention());
  status.Update(TimeAddNorm());
  status.Update(TimeReadOut());
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
