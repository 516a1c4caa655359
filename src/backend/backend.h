// The operations that a transformer is written in. Each ends where a fused kernel would, and
// layout and quantisation stay inside the back end.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "src/backend/communicator.h"
#include "src/batch/batch.h"

namespace repartee {

enum class WeightFormat { kF32, kBf16, kInt8 };

// What suits a GPU. A memory plan needs it where there is no GPU to ask.
inline constexpr StepLimits kGpuStepLimits = {.rows = 2048, .readouts = 1024};

struct BackendOptions {
  std::optional<WeightFormat> weights;  // Unset: int8 on a CPU, bf16 on a GPU.
  int threads = 0;                      // 0: as many as the CPU quota allows.
  std::optional<StepLimits> limits;     // Unset: what suits the device.
  Communicator* ranks = &SoleRank();    // Works on host memory, and outlives the back end.
};

// Memory that a back end made, and that only it can read. The back end must outlive it.
template <typename Kind>
class Resource {
 public:
  Resource() = default;
  Resource(const Resource&) = delete;
  Resource& operator=(const Resource&) = delete;
  virtual ~Resource() = default;
};
using Matrix = Resource<struct MatrixKind>;            // [outputs, inputs], and perhaps a bias.
using Vector = Resource<struct VectorKind>;            // float32.
using Activations = Resource<struct ActivationsKind>;  // [rows of the running step, columns].
using KvCache = Resource<struct KvCacheKind>;          // One layer's pages.
using LowRank = Resource<struct LowRankKind>;          // An adapter's update to one matrix.

struct MatrixSource {
  int64_t outputs = 0;
  int64_t inputs = 0;
  // Fills `values`, [count, inputs], with outputs first to first + count. Thread-safe.
  std::function<void(int64_t first, int64_t count, float* values)> read;
  std::vector<float> bias;  // [outputs], or empty.
  // For LinearActivate: the first half of the outputs is the gate, the second half what it scales.
  bool gated = false;
};

// The update b * a, which stays in float32 whatever the weight format.
struct LowRankSource {
  static constexpr int kRankUnit = 16;
  static constexpr int kMaxRank = 256;

  int outputs = 0;
  int inputs = 0;
  int rank = 0;          // A multiple of kRankUnit, and at most kMaxRank.
  std::vector<float> a;  // [rank, inputs]
  std::vector<float> b;  // [outputs, rank]
};

enum class RowSet { kAll, kReadouts };
// A narrow buffer may be stored in less than float32. Only wide ones are summed across ranks.
enum class Precision { kWide, kNarrow };

// One rank's share of an attention layer. Query head h reads key head h / (query_heads / kv_heads).
struct AttentionShape {
  int query_heads = 0;
  int kv_heads = 0;
  int head_size = 0;
};

// Null vectors are features that the model lacks.
struct Attention {
  AttentionShape shape;
  float query_scale = 1;
  bool zero_logit = false;  // The softmax also has a logit of 0 with no value.
  // [head_size]: RMS norms of each head, applied before the rotation.
  const Vector* query_norm = nullptr;
  const Vector* key_norm = nullptr;
  float norm_epsilon = 0;
  // [head_size / 2]: channels i and i + head_size / 2 turn by position * frequency[i].
  const Vector* rotary_frequencies = nullptr;
  // [query_heads, distances]: added to the scaled product. The last entry serves longer distances.
  const Vector* distance_bias = nullptr;
};

struct DeviceInfo {
  std::string description;  // For logs: the device, and the kernels chosen for it.
  WeightFormat weights = WeightFormat::kF32;
  StepLimits limits;
  int steps_in_flight = 1;
  int cache_element_bytes = 4;  // Of one channel of a key or value.
  // Device memory that was free at the start. Unset where pages cost nothing until they are used.
  std::optional<int64_t> free_bytes;
};

// Calls come from one thread at a time.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const DeviceInfo& info() const = 0;

  virtual absl::StatusOr<std::unique_ptr<Matrix>> LoadMatrix(const MatrixSource& source) = 0;
  virtual absl::StatusOr<std::unique_ptr<Vector>> LoadVector(std::span<const float> values) = 0;
  virtual absl::StatusOr<std::unique_ptr<LowRank>> LoadLowRank(const LowRankSource& source) = 0;
  virtual absl::StatusOr<std::unique_ptr<Activations>> NewActivations(RowSet rows, int columns,
                                                                      Precision precision) = 0;
  // Unwritten slots may hold anything, NaN included, and never affect a result.
  virtual absl::StatusOr<std::unique_ptr<KvCache>> NewKvCache(const AttentionShape& shape,
                                                              int pages) = 0;

  // Copy whole leading rows between the host and a buffer, with no step in flight. For checking.
  virtual absl::Status Upload(std::span<const float> values, Activations& to) = 0;
  virtual absl::Status Download(const Activations& from, std::span<float> values) = 0;

  // Starts a step, as Executor::Submit does. `forward` issues the operations below. When it is
  // `repeatable`, which ones it issues, and on what resources, depends only on whether the batch
  // has attributes, so the back end may replay a recording instead of calling it.
  virtual absl::Status Submit(const Batch& batch, const std::function<void()>& forward,
                              bool repeatable) = 0;
  virtual absl::StatusOr<StepResult> Collect() = 0;

  // The operations are valid only inside `forward`. They work on the submitted batch, do nothing
  // on an empty row set, and report failure through Submit or Collect.

  // out (wide) = scale * the table's row for each token. The table holds the ids from
  // `first_token` on; other ids give zeros, so that the ranks' shards sum to the whole.
  virtual void Embed(const Matrix& table, int first_token, float scale, Activations& out) = 0;
  // residual += update, unless that is null; out = RMS norm of residual, times `weight`.
  // `residual` and `update` are wide, and `out` is narrow.
  virtual void AddNorm(const Activations* update, Activations& residual, const Vector& weight,
                       float epsilon, Activations& out) = 0;
  // out = in * matrix^T + bias. `in` is narrow.
  virtual void Linear(const Activations& in, const Matrix& matrix, Activations& out) = 0;
  // out = activation(gate) * up, of a gated matrix. `in` and `out` are narrow.
  virtual void LinearActivate(const Activations& in, const Matrix& matrix,
                              GateActivation activation, Activations& out) = 0;
  // `qkv` (narrow) holds each row's query heads, key heads, then value heads. Normalises and
  // rotates queries in place and keys on their way, with the values, to the row's slot.
  virtual void StoreKv(const Attention& attention, Activations& qkv, KvCache& cache) = 0;
  // out (narrow) = each row's attention over its spans: [rows, query_heads * head_size].
  virtual void Attend(const Attention& attention, const Activations& qkv, const KvCache& cache,
                      Activations& out) = 0;
  // Copies the read-out rows of `all`. Both buffers have the same width and precision.
  virtual void GatherReadouts(const Activations& all, Activations& readouts) = 0;
  // Sums a wide buffer over the ranks.
  virtual void AllReduce(Activations& values) = 0;
  // Computes `logits` (wide, one column for each row of the whole head) from the read-out rows
  // `in`, then the step's draws and lookups over ids below `token_count`. `head` is this rank's
  // shard, from `first_token` on.
  virtual void ReadOut(const Activations& in, const Matrix& head, int first_token, int token_count,
                       Activations& logits) = 0;

  // These touch only the batch's attribute rows, in buffers of RowSet::kAll. Tables have a row for
  // each attribute.

  // out (wide) = the table's row.
  virtual void EmbedAttributes(const Vector& table, Activations& out) = 0;
  // The leading columns of out += b * (a * in). `in` is narrow.
  virtual void AddLowRank(const Activations& in, const LowRank& update, Activations& out) = 0;
  // Gives the step's ratings: head * x / rms(x) + bias, for x = residual + update (both wide). The
  // rows end there: later operations may skip them, or fill them with anything.
  virtual void RateAttributes(const Activations& update, const Activations& residual,
                              const Vector& head, const Vector& bias, float epsilon) = 0;
};

}  // namespace repartee
