#include "src/backend/cuda/cuda_backend.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "kernels/cuda/attention.h"
#include "kernels/cuda/int8_product.h"
#include "kernels/cuda/read_out.h"
#include "kernels/cuda/rowwise.h"
#include "kernels/cuda/weights.h"
#include "src/backend/cuda/dense_product.h"
#include "src/backend/cuda/device.h"
#include "src/backend/cuda/graph_cache.h"
#include "src/backend/cuda/low_rank.h"
#include "src/backend/cuda/matrix_loader.h"
#include "src/backend/cuda/nccl_communicator.h"
#include "src/backend/cuda/step_queue.h"
#include "src/base/quotas.h"
#include "src/base/status.h"

namespace repartee {
namespace cuda {
namespace {

// Steps are padded to a multiple of this, which bounds the number of plans and graphs.
constexpr int kRowPadding = 16;
// Beyond this the GPU needs longer for a step than the host needs to launch it.
constexpr int kMostRecordedRows = 256;
// Attention warps that keep one multiprocessor's share of the memory bus busy.
constexpr int kAttentionWarps = 8;

AttentionLayer LayerOf(const Attention& attention, const KvCache& cache) {
  return {.query_heads = attention.shape.query_heads,
          .kv_heads = attention.shape.kv_heads,
          .head_size = attention.shape.head_size,
          .query_scale = attention.query_scale,
          .zero_logit = attention.zero_logit,
          .query_norm = FloatsOf(attention.query_norm),
          .key_norm = FloatsOf(attention.key_norm),
          .norm_epsilon = attention.norm_epsilon,
          .rotary_frequencies = FloatsOf(attention.rotary_frequencies),
          .distance_bias = FloatsOf(attention.distance_bias),
          .distances = LengthOf(attention.distance_bias) / attention.shape.query_heads,
          .cache = OnDevice(cache).pages.as<Bf16>()};
}

class CudaBackend final : public Backend {
 public:
  CudaBackend(Device device, const BackendOptions& options)
      : device_(std::move(device)),
        stream_(device_.stream),
        info_{.description = device_.description,
              .weights = options.weights.value_or(WeightFormat::kBf16),
              .limits = options.limits.value_or(kGpuStepLimits),
              .steps_in_flight = StepQueue::kDepth,
              .cache_element_bytes = sizeof(Bf16)},
        loader_(stream_, info_.weights,
                options.threads > 0 ? options.threads : AvailableThreads()) {}

  absl::Status Init(Communicator& ranks) {
    if (ranks.size() > 1) {
      ASSIGN_OR_RETURN(ranks_, NewNcclCommunicator(ranks, stream_.handle));
    }
    RETURN_IF_ERROR(dense_.Init(stream_.handle));
    RETURN_IF_ERROR(steps_.Init(info_.limits, stream_.handle));
    if (info_.weights == WeightFormat::kInt8) {
      RETURN_IF_ERROR(Grow(int8_shares_, Int8ProductScratchBytes(stream_)));
    }
    size_t free = 0;
    size_t total = 0;
    RETURN_IF_ERROR(Check(cudaMemGetInfo(&free, &total), "querying the GPU"));
    info_.free_bytes = free;
    return absl::OkStatus();
  }

  const DeviceInfo& info() const override { return info_; }

  absl::StatusOr<std::unique_ptr<Matrix>> LoadMatrix(const MatrixSource& source) override {
    RETURN_IF_ERROR(device_.Select());
    const int64_t column_bytes = source.outputs * sizeof(Bf16);
    if (source.gated) RETURN_IF_ERROR(Grow(gate_up_, Capacity(RowSet::kAll) * column_bytes));
    if (info_.weights == WeightFormat::kInt8) {
      RETURN_IF_ERROR(Grow(expanded_, source.inputs * column_bytes));
    }
    return loader_.Load(source);
  }

  absl::StatusOr<std::unique_ptr<Vector>> LoadVector(std::span<const float> values) override {
    RETURN_IF_ERROR(device_.Select());
    auto vector = std::make_unique<DeviceVector>();
    RETURN_IF_ERROR(LoadFloats(values, vector->values, stream_.handle));
    return vector;
  }

  absl::StatusOr<std::unique_ptr<LowRank>> LoadLowRank(const LowRankSource& source) override {
    RETURN_IF_ERROR(device_.Select());
    return DeviceLowRank::Load(source, stream_.handle);
  }

  absl::StatusOr<std::unique_ptr<Activations>> NewActivations(RowSet rows, int columns,
                                                              Precision precision) override {
    RETURN_IF_ERROR(device_.Select());
    auto buffer = std::make_unique<DeviceActivations>();
    buffer->rows = rows;
    buffer->columns = columns;
    buffer->wide = precision == Precision::kWide;
    RETURN_IF_ERROR(
        ReserveZeroed(buffer->values, Capacity(rows) * buffer->row_bytes(), stream_.handle));
    return buffer;
  }

  absl::StatusOr<std::unique_ptr<KvCache>> NewKvCache(const AttentionShape& shape,
                                                      int pages) override {
    if (shape.head_size != 64 && shape.head_size != 128) {
      return absl::UnimplementedError(
          absl::StrCat("the CUDA back end needs a head size of 64 or 128, not ", shape.head_size));
    }
    RETURN_IF_ERROR(device_.Select());
    const int64_t head_bytes = sizeof(float) * MaxPartials(info_.limits.rows) * shape.query_heads;
    RETURN_IF_ERROR(Grow(partial_totals_, head_bytes));
    RETURN_IF_ERROR(Grow(partial_values_, head_bytes * shape.head_size));
    parallel_tasks_ = CeilDiv(stream_.multiprocessors * kAttentionWarps, shape.query_heads);
    auto cache = std::make_unique<DeviceKvCache>();
    const int64_t page_bytes = 2 * sizeof(Bf16) * kPageSize * shape.kv_heads * shape.head_size;
    RETURN_IF_ERROR(cache->pages.Reserve(pages * page_bytes).status());
    return cache;
  }

  absl::Status Upload(std::span<const float> values, Activations& to) override {
    RETURN_IF_ERROR(device_.Select());
    const DeviceActivations& buffer = OnDevice(to);
    if (buffer.wide) {
      return CopyNow(buffer.floats(), values.data(), values.size_bytes(), cudaMemcpyHostToDevice,
                     stream_.handle);
    }
    DeviceMemory floats;
    RETURN_IF_ERROR(LoadFloats(values, floats, stream_.handle));
    const int rows = static_cast<int>(values.size() / buffer.columns);
    StoreWeights(stream_, floats.as<float>(), 0, rows,
                 {buffer.halves(), nullptr, rows, buffer.columns});
    return Check(cudaStreamSynchronize(stream_.handle), "uploading");
  }

  absl::Status Download(const Activations& from, std::span<float> values) override {
    RETURN_IF_ERROR(device_.Select());
    const DeviceActivations& buffer = OnDevice(from);
    if (buffer.wide) {
      return CopyNow(values.data(), buffer.floats(), values.size_bytes(), cudaMemcpyDeviceToHost,
                     stream_.handle);
    }
    std::vector<Bf16> halves(values.size());
    RETURN_IF_ERROR(CopyNow(halves.data(), buffer.halves(), halves.size() * sizeof(Bf16),
                            cudaMemcpyDeviceToHost, stream_.handle));
    std::transform(halves.begin(), halves.end(), values.begin(), [](Bf16 half) {
      return std::bit_cast<float>(static_cast<uint32_t>(half) << 16);
    });
    return absl::OkStatus();
  }

  absl::Status Submit(const Batch& batch, const std::function<void()>& forward,
                      bool repeatable) override {
    RETURN_IF_ERROR(device_.Select());
    PlanAttention(batch, parallel_tasks_, MaxPartials(info_.limits.rows), plan_);
    ASSIGN_OR_RETURN(const bool moved, steps_.Begin(batch, plan_));
    if (moved) graphs_.Clear();

    shape_ = {.rows = RoundUp(static_cast<int>(batch.rows.size()), kRowPadding),
              .readouts = RoundUp(static_cast<int>(batch.readouts.size()), kRowPadding),
              .tall_tasks = !plan_.tasks[kTallTask].empty(),
              .merges = plan_.first_partials.back() > 0,
              .attributes = RoundUp(static_cast<int>(batch.attributes.size()), kRowPadding),
              .token_rows = RoundUp(batch.token_rows(), kRowPadding)};
    recordable_ = repeatable && shape_.rows <= kMostRecordedRows;
    const auto launch = [&] {
      forward();
      failure_.Update(Check(cudaGetLastError(), "launching a kernel"));
      return failure_;
    };
    RETURN_IF_ERROR(recordable_ ? graphs_.Run(shape_, stream_.handle, launch) : launch());
    return steps_.End();
  }

  absl::StatusOr<StepResult> Collect() override { return steps_.Collect(); }

  void Embed(const Matrix& table, int first_token, float scale, Activations& out) override {
    if (shape_.rows == 0) return;
    cuda::Embed(stream_, steps_.step(), shape_.rows, steps_.drawn(), OnDevice(table).weights,
                first_token, scale, OnDevice(out).floats());
  }

  void AddNorm(const Activations* update, Activations& residual, const Vector& weight,
               float epsilon, Activations& out) override {
    if (RowsOf(out) == 0) return;
    cuda::AddNorm(stream_, RowsOf(out), OnDevice(out).columns,
                  update == nullptr ? nullptr : OnDevice(*update).floats(),
                  OnDevice(residual).floats(), FloatsOf(&weight), epsilon, OnDevice(out).halves());
  }

  void Linear(const Activations& in, const Matrix& matrix, Activations& out) override {
    if (RowsOf(in) == 0) return;
    Multiply(in, OnDevice(matrix), OnDevice(out).output());
  }

  void LinearActivate(const Activations& in, const Matrix& matrix, GateActivation activation,
                      Activations& out) override {
    if (RowsOf(in) == 0) return;
    const int width = OnDevice(out).columns;
    Multiply(in, OnDevice(matrix), {gate_up_.as<void>(), 2 * width, /*wide=*/false});
    Activate(stream_, RowsOf(in), width, gate_up_.as<Bf16>(), activation, OnDevice(out).halves());
  }

  void StoreKv(const Attention& attention, Activations& qkv, KvCache& cache) override {
    if (shape_.rows == 0) return;
    cuda::StoreKv(stream_, steps_.step(), shape_.rows, LayerOf(attention, cache),
                  OnDevice(qkv).halves());
  }

  void Attend(const Attention& attention, const Activations& qkv, const KvCache& cache,
              Activations& out) override {
    if (shape_.rows == 0) return;
    const AttentionLayer layer = LayerOf(attention, cache);
    const Partials partials = {partial_values_.as<float>(), partial_totals_.as<float>()};
    for (const TaskHeight height : {kTallTask, kShortTask}) {
      if (height == kTallTask && !shape_.tall_tasks) continue;
      const int count = recordable_ ? kAnyTaskCount : static_cast<int>(plan_.tasks[height].size());
      AttendTasks(stream_, steps_.step(), height, count, layer, OnDevice(qkv).halves(), partials,
                  OnDevice(out).halves());
    }
    if (!shape_.merges) return;
    MergePartials(stream_, steps_.step(), shape_.rows, layer, partials, OnDevice(out).halves());
  }

  void GatherReadouts(const Activations& all, Activations& readouts) override {
    if (shape_.readouts == 0) return;
    cuda::GatherReadouts(stream_, steps_.step(), shape_.readouts, OnDevice(all).row_bytes(),
                         OnDevice(all).values.as<void>(), OnDevice(readouts).values.as<void>());
  }

  void AllReduce(Activations& values) override {
    if (ranks_ == nullptr || RowsOf(values) == 0) return;
    const size_t count = static_cast<size_t>(RowsOf(values)) * OnDevice(values).columns;
    failure_.Update(ranks_->AllReduce({OnDevice(values).floats(), count}));
  }

  void ReadOut(const Activations& in, const Matrix& head, int first_token, int token_count,
               Activations& logits) override {
    if (shape_.readouts == 0) return;
    const DeviceActivations& all = OnDevice(logits);
    if (ranks_ != nullptr) {
      const size_t bytes = static_cast<size_t>(shape_.readouts) * all.row_bytes();
      failure_.Update(Check(cudaMemsetAsync(all.floats(), 0, bytes, stream_.handle), "clearing"));
    }
    Multiply(in, OnDevice(head), {all.floats() + first_token, all.columns, /*wide=*/true});
    AllReduce(logits);
    cuda::ReadOut(stream_, steps_.step(), shape_.readouts, all.floats(), all.columns, token_count,
                  steps_.drawn(), steps_.lookups());
  }

  void EmbedAttributes(const Vector& table, Activations& out) override {
    if (shape_.attributes == 0) return;
    cuda::EmbedAttributes(stream_, steps_.step(), shape_.attributes, OnDevice(out).columns,
                          FloatsOf(&table), OnDevice(out).floats());
  }

  void AddLowRank(const Activations& in, const LowRank& update, Activations& out) override {
    if (shape_.attributes == 0) return;
    cuda::AddLowRank(stream_, steps_.step(), shape_.attributes, OnDevice(in).halves(),
                     OnDevice(update).weights, OnDevice(out).output());
  }

  void RateAttributes(const Activations& update, const Activations& residual, const Vector& head,
                      const Vector& bias, float epsilon) override {
    if (shape_.attributes == 0) return;
    cuda::RateAttributes(stream_, steps_.step(), shape_.attributes, OnDevice(update).floats(),
                         OnDevice(residual).floats(),
                         {FloatsOf(&head), FloatsOf(&bias), OnDevice(residual).columns, epsilon},
                         steps_.lookups());
    // The rows become padding. Their attention tasks still run, and nothing reads the results.
    shape_.rows = shape_.token_rows;
  }

 private:
  int64_t Capacity(RowSet rows) const {
    return RoundUp(rows == RowSet::kAll ? info_.limits.rows : info_.limits.readouts, kRowPadding);
  }

  int RowsOf(const Activations& buffer) const {
    return OnDevice(buffer).rows == RowSet::kAll ? shape_.rows : shape_.readouts;
  }

  // Scratch memory grows as a model loads, so that no step allocates.
  absl::Status Grow(DeviceMemory& scratch, int64_t bytes) {
    ASSIGN_OR_RETURN(const bool moved, scratch.Reserve(bytes));
    if (moved) graphs_.Clear();
    return absl::OkStatus();
  }

  void Multiply(const Activations& in, const DeviceMatrix& matrix, const Output& out) {
    const int rows = RowsOf(in);
    Weights weights = matrix.weights;
    if (weights.scales != nullptr && rows > kMaxInt8Rows) {
      ExpandInt8(stream_, weights, expanded_.as<Bf16>());
      weights = {expanded_.as<void>(), nullptr, weights.outputs, weights.inputs};
    }
    if (weights.scales != nullptr) {
      Int8Product(stream_, rows, OnDevice(in).halves(), weights, int8_shares_.as<float>(), out);
    } else {
      failure_.Update(dense_.Run(rows, OnDevice(in).halves(), weights, out));
    }
    if (matrix.bias.size() > 0) {
      AddBias(stream_, rows, weights.outputs, matrix.bias.as<float>(), out);
    }
  }

  const Device device_;
  const Stream& stream_;
  DeviceInfo info_;
  MatrixLoader loader_;
  DenseProduct dense_;
  StepQueue steps_;
  std::unique_ptr<Communicator> ranks_;  // Null for a sole rank.
  GraphCache graphs_;                    // After ranks_: NCCL outlives the graphs that use it.
  DeviceMemory gate_up_;
  DeviceMemory expanded_;
  DeviceMemory int8_shares_;
  DeviceMemory partial_values_;
  DeviceMemory partial_totals_;
  int parallel_tasks_ = 1;

  // The step being launched.
  AttentionPlan plan_;
  LaunchShape shape_;
  bool recordable_ = false;
  absl::Status failure_;
};

}  // namespace
}  // namespace cuda

absl::StatusOr<std::unique_ptr<Backend>> NewCudaBackend(const BackendOptions& options) {
  if (options.weights == WeightFormat::kF32) {
    return absl::UnimplementedError("the CUDA back end takes bf16 or int8 weights, not f32");
  }
  ASSIGN_OR_RETURN(cuda::Device device, cuda::OpenDevice(options.ranks->local_rank()));
  auto backend = std::make_unique<cuda::CudaBackend>(std::move(device), options);
  RETURN_IF_ERROR(backend->Init(*options.ranks));
  return backend;
}

}  // namespace repartee
