#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "src/backend/backend.h"
#include "src/batch/executor.h"
#include "src/model/adapter.h"
#include "src/model/config.h"
#include "src/model/parameters.h"
#include "src/model/shard.h"
#include "src/model/weights.h"

namespace repartee {

struct TransformerOptions {
  int pages = 0;  // Of the key-value cache; at least 1.
  // The tokenizer's size. Rows past it are padding, and are never drawn. 0: every row is a token.
  int token_count = 0;
  // Those of the back end's communicator.
  int rank = 0;
  int ranks = 1;
  const Adapter* adapter = nullptr;  // Read only during Load.
};

// One rank's share of a model, on one back end. Every rank must be given the same steps.
class Transformer final : public Executor {
 public:
  // Reads this rank's shard of `weights`, and keeps no reference to them. `backend` must outlive
  // the result, and serve no other. A model with an encoder needs one rank, on a CPU.
  static absl::StatusOr<std::unique_ptr<Transformer>> Load(const ModelConfig& config,
                                                           const WeightSource& weights,
                                                           Backend& backend,
                                                           const TransformerOptions& options);

  ExecutorCapacity capacity() const override { return capacity_; }
  absl::Status Submit(const Batch& batch) override;
  absl::StatusOr<StepResult> Collect() override;

  // Runs a whole source through the encoder, with no step in flight, and leaves in its rows' slots
  // the keys that the decoder will attend to. encoder_decoder.h makes the batches of both.
  absl::Status Encode(const Batch& source);

  const ModelConfig& config() const { return config_; }
  // [read-out rows of the last step, config().vocabulary], for Backend::Download. For checking.
  const Activations& logits() const { return *logits_; }

 private:
  // The buffers that a set of rows needs, apart from `qkv_`.
  struct Buffers {
    std::unique_ptr<Activations> residual;
    std::unique_ptr<Activations> update;  // What the last sublayer adds to the residual.
    std::unique_ptr<Activations> normed;
    std::unique_ptr<Activations> attended;
    std::unique_ptr<Activations> hidden;
  };

  Transformer(ModelConfig config, const Shard& shard, Backend& backend);
  absl::Status Allocate();
  absl::StatusOr<Buffers> NewBuffers(RowSet rows);

  void Forward();
  void RunEncoder();
  void RunLayer(int index);
  void AttendToSource(const CrossParameters& cross, const KvCache& cache);
  void Adapt(int layer, Part part, const Activations& in, Activations& out);
  Buffers& KeepReadouts(std::unique_ptr<Activations> Buffers::*latest);

  ModelConfig config_;
  Shard shard_;
  Backend& backend_;
  ExecutorCapacity capacity_;
  Parameters parameters_;
  AdapterParameters adapter_;
  int adapted_layers_ = 0;  // Of the running step: the adapter's, or none without attribute rows.
  std::vector<std::unique_ptr<KvCache>> caches_;  // One a layer.
  Buffers all_;
  Buffers readouts_;
  std::unique_ptr<Activations> qkv_;
  std::unique_ptr<Activations> logits_;
};

}  // namespace repartee
