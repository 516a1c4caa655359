// The tensors that a model has, and where their values come from.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "src/model/config.h"

namespace repartee {

enum class Part {
  kEmbedding,
  kFinalNorm,
  kHead,
  // The rest exist in each layer.
  kAttentionNorm,
  kQuery,
  kKey,
  kValue,
  kQueryNorm,
  kKeyNorm,
  kRelativeBias,
  kAttentionOutput,
  kFeedForwardNorm,
  kGate,
  kUp,
  kDown,
  kRectified,  // In place of kGate and kUp.
  // These come with an encoder: one final norm, and the rest in each layer of the decoder.
  kEncoderNorm,
  kCrossNorm,
  kCrossQuery,
  kCrossKey,
  kCrossValue,
  kCrossOutput,
};

// One whole tensor, before any split between ranks. A matrix is [outputs, inputs], the relative
// bias is [buckets, query heads], and a norm's weight or a matrix's bias is one row.
struct TensorSpec {
  Part part = Part::kEmbedding;
  int layer = 0;
  bool is_bias = false;  // The bias of the matrix `part`.
  int64_t rows = 0;
  int64_t columns = 0;
};

TensorSpec WeightOf(const ModelConfig& config, Part part, int layer = 0);
bool HasBias(const ModelConfig& config, Part part);
TensorSpec BiasOf(const TensorSpec& matrix);
// Whether a back end packs the tensor in its weight format. The others stay float32.
bool IsMatrix(const TensorSpec& tensor);

// Every tensor of the model. A tied table is listed once, as kEmbedding.
std::vector<TensorSpec> Manifest(const ModelConfig& config);
int64_t ParameterCount(const ModelConfig& config);

struct Range {
  int64_t first = 0;
  int64_t count = 0;
};

// Holds the tensors of one model's manifest. Thread-safe.
class WeightSource {
 public:
  virtual ~WeightSource() = default;

  // Fills `values`, [rows.count, columns.count], and reads no other part of the tensor.
  virtual absl::Status Read(const TensorSpec& tensor, Range rows, Range columns,
                            float* values) const = 0;
};

}  // namespace repartee
