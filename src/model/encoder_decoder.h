// The steps of a model with an encoder. positions.h says how they fit causal attention.
#pragma once

#include <span>
#include <stop_token>
#include <vector>

#include "absl/status/statusor.h"
#include "src/base/token.h"
#include "src/model/transformer.h"

namespace repartee {

// Where a source and its output lie in the cache: on consecutive slots, the source first.
struct Lane {
  int first_slot = 0;
  int source_length = 0;
};

// For Transformer::Encode. A source has from 1 to `config.window` tokens.
Batch SourceBatch(const ModelConfig& config, std::span<const Token> source, int first_slot);

// Adds the decoder's input number `index`, which is below `config.window`, and reads its row out.
void AddDecoderRow(const ModelConfig& config, const Lane& lane, int index, Token token,
                   Batch& batch);

struct Source {
  Tokens tokens;
  int max_output = 0;  // Counts the end token.
};

struct Output {
  Tokens tokens;          // Without the start and end tokens.
  bool finished = false;  // Otherwise it reached `max_output`.
  float log_probability = 0;
};

// The likeliest token at each step, for each source. As many sources share their steps as the
// model's cache and read-outs allow. It checks `stop` between steps, and then gives CANCELLED.
absl::StatusOr<std::vector<Output>> DecodeGreedily(Transformer& model,
                                                   std::span<const Source> sources,
                                                   const std::stop_token& stop);

}  // namespace repartee
