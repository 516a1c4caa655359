#include "src/backend/cpu/cpu_backend.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "src/backend/cpu/adapter.h"
#include "src/backend/cpu/attender.h"
#include "src/backend/cpu/linear.h"
#include "src/backend/cpu/resources.h"
#include "src/backend/cpu/sampler.h"
#include "src/base/quotas.h"
#include "src/base/status.h"

namespace repartee {
namespace cpu {
namespace {

constexpr int kMaxThreads = 1024;

Encoding EncodingOf(WeightFormat format) {
  if (format == WeightFormat::kInt8) return Encoding::kInt8;
  return format == WeightFormat::kBf16 ? Encoding::kBf16 : Encoding::kF32;
}

absl::Status CheckWholeRows(const CpuActivations& buffer, int64_t count) {
  if (count % buffer.columns == 0 && count / buffer.columns <= buffer.max_rows) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(count, " values are not whole rows of a ",
                                                 buffer.max_rows, " by ", buffer.columns,
                                                 " buffer"));
}

// Runs each step inside Submit.
class CpuBackend final : public Backend {
 public:
  CpuBackend(const Kernels& kernels, const BackendOptions& options)
      : cores_{kernels, ThreadPool(options.threads > 0 ? options.threads : AvailableThreads())},
        ranks_(*options.ranks) {
    const int threads = cores_.pool.size();
    info_.description = absl::StrCat("CPU, ", kernels.name, " kernels, ", threads,
                                     threads == 1 ? " thread" : " threads");
    info_.weights = options.weights.value_or(WeightFormat::kInt8);
    info_.limits = options.limits.value_or(StepLimits());
    info_.cache_element_bytes = KvPages{.int16 = quantized()}.element_bytes();
  }

  const DeviceInfo& info() const override { return info_; }

  absl::StatusOr<std::unique_ptr<Matrix>> LoadMatrix(const MatrixSource& source) override {
    return PackMatrix(cores_, source, EncodingOf(info_.weights), arena_);
  }

  absl::StatusOr<std::unique_ptr<Vector>> LoadVector(std::span<const float> values) override {
    auto vector = std::make_unique<CpuVector>();
    vector->values.assign(values.begin(), values.end());
    return vector;
  }

  absl::StatusOr<std::unique_ptr<LowRank>> LoadLowRank(const LowRankSource& source) override {
    return PackLowRank(cores_, source, arena_);
  }

  absl::StatusOr<std::unique_ptr<Activations>> NewActivations(RowSet rows, int columns,
                                                              Precision precision) override {
    auto buffer = std::make_unique<CpuActivations>();
    buffer->row_set = rows;
    buffer->max_rows = rows == RowSet::kAll ? info_.limits.rows : info_.limits.readouts;
    buffer->columns = columns;
    ASSIGN_OR_RETURN(buffer->values, ReserveMemory(sizeof(float) * buffer->max_rows * columns));
    if (quantized() && precision == Precision::kNarrow) {
      ASSIGN_OR_RETURN(buffer->blocks, ReserveMemory(sizeof(QuantizedBlock) * buffer->max_rows *
                                                     CeilDiv(columns, kBlockSize)));
    }
    return buffer;
  }

  absl::StatusOr<std::unique_ptr<KvCache>> NewKvCache(const AttentionShape& shape,
                                                      int pages) override {
    if (shape.head_size % 2 != 0 || shape.head_size > kMaxHeadSize) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the head size is ", shape.head_size, ", but must be even and at most ", kMaxHeadSize));
    }
    auto cache = std::make_unique<CpuKvCache>();
    cache->layout = {.int16 = quantized(), .head_size = shape.head_size};
    std::shared_ptr<PageSlab> slab = open_slab_.lock();
    if (slab == nullptr || slab->pages() != pages) slab = std::make_shared<PageSlab>(pages);
    ASSIGN_OR_RETURN(cache->offset, slab->AddLayer(cache->layout.head_bytes() * shape.kv_heads));
    cache->slab = slab;
    open_slab_ = slab;
    return cache;
  }

  absl::Status Upload(std::span<const float> values, Activations& to) override {
    RETURN_IF_ERROR(CheckWholeRows(Own(to), std::ssize(values)));
    std::copy(values.begin(), values.end(), Own(to).row(0));
    Own(to).blocks_are_current = false;
    return absl::OkStatus();
  }

  absl::Status Download(const Activations& from, std::span<float> values) override {
    RETURN_IF_ERROR(CheckWholeRows(Own(from), std::ssize(values)));
    std::copy_n(Own(from).row(0), values.size(), values.begin());
    return absl::OkStatus();
  }

  absl::Status Submit(const Batch& batch, const std::function<void()>& forward,
                      bool /*repeatable*/) override {
    RETURN_IF_ERROR(status_);
    if (in_flight_) return absl::FailedPreconditionError("the last step was not collected");
    open_slab_.reset();
    batch_ = &batch;
    rows_ = static_cast<int>(batch.rows.size());
    attender_.StartStep(batch);
    earlier_draws_.swap(result_.draws);
    result_.draws.assign(batch.draws.size(), {});
    result_.lookups.assign(batch.lookups.size(), 0);
    result_.ratings.assign(batch.attributes.size(), 0);
    forward();
    batch_ = nullptr;
    in_flight_ = status_.ok();
    return status_;
  }

  absl::StatusOr<StepResult> Collect() override {
    RETURN_IF_ERROR(status_);
    if (!std::exchange(in_flight_, false)) {
      return absl::FailedPreconditionError("no step was submitted");
    }
    return result_;
  }

  void Embed(const Matrix& table, int first_token, float scale, Activations& out) override {
    cores_.pool.ParallelFor(Rows(out), [&](int64_t row, int) {
      const std::span<float> values(Own(out).row(row), Own(out).columns);
      const int32_t given = batch_->rows[row].token;
      const int32_t token = given >= 0 ? given : earlier_draws_[PendingToken(given)].token;
      if (token >= first_token && token - first_token < Own(table).outputs) {
        cores_.kernels.unpack_output(Own(table).packed, token - first_token, values.data());
        for (float& value : values) value *= scale;
      } else {
        std::ranges::fill(values, 0.0F);
      }
    });
  }

  void AddNorm(const Activations* update, Activations& residual, const Vector& weight,
               float epsilon, Activations& out) override {
    const Kernels& kernels = cores_.kernels;
    const int columns = Own(out).columns;
    cores_.pool.ParallelFor(Rows(out), [&](int64_t row, int) {
      float* sum = Own(residual).row(row);
      if (update != nullptr) kernels.add(Own(*update).row(row), columns, sum);
      kernels.rms_norm(sum, Own(weight).data(), columns, epsilon, Own(out).row(row));
      Own(out).Quantize(kernels, row, 0, columns);
    });
    Own(out).blocks_are_current = true;
  }

  void Linear(const Activations& in, const Matrix& matrix, Activations& out) override {
    Multiply(cores_, Rows(in), Own(in), Own(matrix), Own(out), 0);
  }

  void LinearActivate(const Activations& in, const Matrix& matrix, GateActivation activation,
                      Activations& out) override {
    MultiplyGated(cores_, Rows(in), Own(in), Own(matrix), activation, Own(out));
  }

  void StoreKv(const Attention& attention, Activations& qkv, KvCache& cache) override {
    attender_.StoreKv(attention, rows_, Own(qkv), Own(cache));
  }

  void Attend(const Attention& attention, const Activations& qkv, const KvCache& cache,
              Activations& out) override {
    attender_.Attend(attention, rows_, Own(qkv), Own(cache), Own(out));
  }

  void GatherReadouts(const Activations& all, Activations& readouts) override {
    for (int i = 0; i < Rows(readouts); ++i) {
      std::copy_n(Own(all).row(batch_->readouts[i]), Own(all).columns, Own(readouts).row(i));
    }
    Own(readouts).blocks_are_current = false;
  }

  void AllReduce(Activations& values) override {
    if (status_.ok() && Rows(values) > 0) status_ = ranks_.AllReduce(StepValues(values));
  }

  void ReadOut(const Activations& in, const Matrix& head, int first_token, int token_count,
               Activations& logits) override {
    if (Own(head).outputs < Own(logits).columns) std::ranges::fill(StepValues(logits), 0.0F);
    Multiply(cores_, Rows(in), Own(in), Own(head), Own(logits), first_token);
    AllReduce(logits);
    sampler_.Sample(*batch_, Own(logits), token_count, result_);
  }

  void EmbedAttributes(const Vector& table, Activations& out) override {
    const int width = Own(out).columns;
    int row = batch_->token_rows();
    for (const int attribute : batch_->attributes) {
      std::copy_n(&Own(table)[attribute * width], width, Own(out).row(row++));
    }
  }

  void AddLowRank(const Activations& in, const LowRank& update, Activations& out) override {
    cpu::AddLowRank(cores_, *batch_, Own(in), static_cast<const CpuLowRank&>(update), Own(out));
  }

  void RateAttributes(const Activations& update, const Activations& residual, const Vector& head,
                      const Vector& bias, float epsilon) override {
    const int width = Own(residual).columns;
    rows_ = batch_->token_rows();
    for (int i = 0; i < std::ssize(batch_->attributes); ++i) {
      const int attribute = batch_->attributes[i];
      result_.ratings[i] = Own(bias)[attribute] +
                           NormedProduct(Own(update).row(rows_ + i), Own(residual).row(rows_ + i),
                                         &Own(head)[attribute * width], width, epsilon);
    }
  }

 private:
  bool quantized() const { return info_.weights == WeightFormat::kInt8; }

  int Rows(const Activations& buffer) const {
    return Own(buffer).row_set == RowSet::kAll ? rows_ : static_cast<int>(batch_->readouts.size());
  }

  std::span<float> StepValues(const Activations& buffer) const {
    return {Own(buffer).row(0), Own(buffer).row(Rows(buffer))};
  }

  Cores cores_;
  Communicator& ranks_;
  DeviceInfo info_;
  WeightArena arena_;
  std::weak_ptr<PageSlab> open_slab_;  // Takes more layers until a step may have written to it.
  Attender attender_{cores_};
  Sampler sampler_{cores_};

  const Batch* batch_ = nullptr;
  int rows_ = 0;         // Of the batch, less any that have been rated.
  absl::Status status_;  // The first failure, which is final.
  bool in_flight_ = false;
  StepResult result_;
  std::vector<Drawn> earlier_draws_;  // What pending tokens stand for.
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Backend> NewCpuBackendWith(const cpu::Kernels& kernels,
                                           const BackendOptions& options) {
  return std::make_unique<cpu::CpuBackend>(kernels, options);
}

absl::StatusOr<std::unique_ptr<Backend>> NewCpuBackend(const BackendOptions& options) {
  if (options.threads < 0 || options.threads > cpu::kMaxThreads) {
    return absl::InvalidArgumentError(
        absl::StrCat("threads is ", options.threads, ", but must be from 0 to ", cpu::kMaxThreads));
  }
  return NewCpuBackendWith(*cpu::SupportedKernels().front(), options);
}

}  // namespace repartee
