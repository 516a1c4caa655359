#include "src/model/transformer.h"

#include "absl/memory/memory.h"
#include "absl/strings/str_format.h"
#include "src/base/status.h"
#include "src/model/memory_plan.h"

namespace repartee {

void Transformer::Forward() {
  const int first_token = shard_.vocabulary.first;
  backend_.Embed(*parameters_.embedding, first_token, 1, *all_.residual);
  backend_.AllReduce(*all_.residual);
  if (adapted_layers_ > 0) backend_.EmbedAttributes(*adapter_.embeddings, *all_.residual);
  for (int index = config_.encoder_layers(); index < config_.layers; ++index) {
    RunLayer(index);
    if (index + 1 == adapted_layers_) {
      backend_.RateAttributes(*all_.update, *all_.residual, *adapter_.head, *adapter_.head_bias,
                              config_.norm_epsilon);
    }
  }
  if (adapted_layers_ == config_.layers || config_.encoder) KeepReadouts(&Buffers::update);
  backend_.AddNorm(readouts_.update.get(), *readouts_.residual, *parameters_.final_norm,
                   config_.norm_epsilon, *readouts_.normed);
  backend_.ReadOut(*readouts_.normed, parameters_.head(), first_token, capacity_.token_count,
                   *logits_);
}

void Transformer::RunEncoder() {
  backend_.Embed(*parameters_.embedding, 0, 1, *all_.residual);
  for (int index = 0; index < config_.encoder_layers(); ++index) RunLayer(index);
  backend_.AddNorm(all_.update.get(), *all_.residual, *parameters_.encoder_norm,
                   config_.norm_epsilon, *all_.normed);
  for (int index = config_.encoder_layers(); index < config_.layers; ++index) {
    const CrossParameters& cross = *parameters_.layers[index].cross;
    Attention without_queries = cross.attention;
    without_queries.shape.query_heads = 0;
    backend_.Linear(*all_.normed, *cross.key_and_value, *qkv_);
    backend_.StoreKv(without_queries, *qkv_, *caches_[index]);
  }
}

// A sublayer leaves its result in `update`, and the next norm adds that to the residual.
void Transformer::RunLayer(int index) {
  const LayerParameters& layer = parameters_.layers[index];
  const Activations* update = index == config_.FirstOfStack(index) ? nullptr : all_.update.get();
  const float epsilon = config_.norm_epsilon;
  const bool needs_all_rows = index + 1 < config_.layers || index < adapted_layers_ || layer.cross;

  backend_.AddNorm(update, *all_.residual, *layer.attention_norm, epsilon, *all_.normed);
  backend_.Linear(*all_.normed, *layer.qkv, *qkv_);
  Adapt(index, Part::kQuery, *all_.normed, *qkv_);
  backend_.StoreKv(layer.attention, *qkv_, *caches_[index]);
  backend_.Attend(layer.attention, *qkv_, *caches_[index], *all_.attended);
  const Buffers& x = needs_all_rows ? all_ : KeepReadouts(&Buffers::attended);
  backend_.Linear(*x.attended, *layer.attention_output, *x.update);
  Adapt(index, Part::kAttentionOutput, *x.attended, *x.update);
  backend_.AllReduce(*x.update);

  if (layer.cross) AttendToSource(*layer.cross, *caches_[index]);

  backend_.AddNorm(x.update.get(), *x.residual, *layer.feed_forward_norm, epsilon, *x.normed);
  backend_.LinearActivate(*x.normed, *layer.gate_and_up, config_.activation, *x.hidden);
  backend_.Linear(*x.hidden, *layer.down, *x.update);
  Adapt(index, Part::kDown, *x.hidden, *x.update);
  backend_.AllReduce(*x.update);
}

void Transformer::AttendToSource(const CrossParameters& cross, const KvCache& cache) {
  backend_.AddNorm(all_.update.get(), *all_.residual, *cross.norm, config_.norm_epsilon,
                   *all_.normed);
  backend_.Linear(*all_.normed, *cross.query, *qkv_);
  backend_.Attend(cross.attention, *qkv_, cache, *all_.attended);
  backend_.Linear(*all_.attended, *cross.output, *all_.update);
}

void Transformer::Adapt(int layer, Part part, const Activations& in, Activations& out) {
  if (layer >= adapted_layers_) return;
  const auto& updates = adapter_.layers[layer];
  if (const auto found = updates.find(part); found != updates.end()) {
    backend_.AddLowRank(in, *found->second, out);
  }
}

// Once the last layer has stored its keys and attribute rows are rated, nothing depends on a row
// that is not read out.
Transformer::Buffers& Transformer::KeepReadouts(std::unique_ptr<Activations> Buffers::*latest) {
  backend_.GatherReadouts(*all_.residual, *readouts_.residual);
  backend_.GatherReadouts(*(all_.*latest), *(readouts_.*latest));
  return readouts_;
}

absl::Status Transformer::Submit(const Batch& batch) {
  if (!batch.attributes.empty() && !capacity_.has_adapter) {
    return absl::InvalidArgumentError("the batch has attributes, but there is no adapter");
  }
  adapted_layers_ = batch.attributes.empty() ? 0 : static_cast<int>(adapter_.layers.size());
  const auto forward = [this] { Forward(); };
  return backend_.Submit(batch, forward, /*repeatable=*/true);
}

absl::Status Transformer::Encode(const Batch& source) {
  if (!config_.encoder) return absl::InvalidArgumentError("the model has no encoder");
  const auto forward = [this] { RunEncoder(); };
  RETURN_IF_ERROR(backend_.Submit(source, forward, /*repeatable=*/false));
  return backend_.Collect().status();
}

absl::StatusOr<StepResult> Transformer::Collect() { return backend_.Collect(); }

absl::StatusOr<std::unique_ptr<Transformer>> Transformer::Load(const ModelConfig& config,
                                                               const WeightSource& weights,
                                                               Backend& backend,
                                                               const TransformerOptions& options) {
  if (options.pages < 1 || options.pages > kMaxPages) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the cache must have 1 to %d pages, not %d", kMaxPages, options.pages));
  }
  if (options.token_count < 0 || options.token_count > config.vocabulary) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the tokenizer has %d tokens, but the model's vocabulary has %d rows",
                        options.token_count, config.vocabulary));
  }
  if (config.encoder && (options.ranks != 1 || options.adapter != nullptr)) {
    return absl::InvalidArgumentError("a model with an encoder takes one rank and no adapter");
  }
  ASSIGN_OR_RETURN(const Shard shard, ShardOf(config, options.rank, options.ranks));
  auto model = absl::WrapUnique(new Transformer(config, shard, backend));
  model->capacity_ = {
      .step = backend.info().limits,
      .pages = options.pages,
      .window = config.window,
      .token_count = options.token_count == 0 ? config.vocabulary : options.token_count,
      .steps_in_flight = backend.info().steps_in_flight,
      .has_adapter = options.adapter != nullptr};
  ASSIGN_OR_RETURN(model->parameters_, LoadParameters(config, shard, weights, backend));
  if (options.adapter != nullptr) {
    ASSIGN_OR_RETURN(model->adapter_, LoadAdapter(config, shard, *options.adapter, backend));
  }
  RETURN_IF_ERROR(model->Allocate());
  return model;
}

Transformer::Transformer(ModelConfig config, const Shard& shard, Backend& backend)
    : config_(std::move(config)), shard_(shard), backend_(backend) {}

absl::Status Transformer::Allocate() {
  const int qkv_width = (shard_.query_heads.count + 2 * shard_.kv_heads.count) * config_.head_size;
  ASSIGN_OR_RETURN(all_, NewBuffers(RowSet::kAll));
  ASSIGN_OR_RETURN(readouts_, NewBuffers(RowSet::kReadouts));
  ASSIGN_OR_RETURN(qkv_, backend_.NewActivations(RowSet::kAll, qkv_width, Precision::kNarrow));
  ASSIGN_OR_RETURN(
      logits_, backend_.NewActivations(RowSet::kReadouts, config_.vocabulary, Precision::kWide));
  for (const LayerParameters& layer : parameters_.layers) {
    ASSIGN_OR_RETURN(caches_.emplace_back(),
                     backend_.NewKvCache(layer.attention.shape, capacity_.pages));
  }
  return absl::OkStatus();
}

absl::StatusOr<Transformer::Buffers> Transformer::NewBuffers(RowSet rows) {
  const auto make = [&](int columns, Precision precision) {
    return backend_.NewActivations(rows, columns, precision);
  };
  Buffers buffers;
  ASSIGN_OR_RETURN(buffers.residual, make(config_.width, Precision::kWide));
  ASSIGN_OR_RETURN(buffers.update, make(config_.width, Precision::kWide));
  ASSIGN_OR_RETURN(buffers.normed, make(config_.width, Precision::kNarrow));
  ASSIGN_OR_RETURN(buffers.attended,
                   make(shard_.query_heads.count * config_.head_size, Precision::kNarrow));
  ASSIGN_OR_RETURN(buffers.hidden, make(shard_.feed_forward.count, Precision::kNarrow));
  return buffers;
}

}  // namespace repartee
