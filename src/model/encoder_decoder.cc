#include "src/model/encoder_decoder.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "src/base/status.h"
#include "src/model/positions.h"

namespace repartee {
namespace {

// With the pages listed in order, a span's entries are its slots.
void ListPages(int slots, Batch& batch) {
  while (std::ssize(batch.pages) * kPageSize < slots) batch.pages.push_back(batch.pages.size());
}

absl::Status CheckStop(const std::stop_token& stop) {
  return stop.stop_requested() ? absl::CancelledError("it was cancelled") : absl::OkStatus();
}

// Encodes as many of the first sources as fit together, and at least one.
absl::StatusOr<std::vector<Lane>> EncodeSome(Transformer& model, std::span<const Source> sources,
                                             const std::stop_token& stop) {
  const ExecutorCapacity capacity = model.capacity();
  const int longest = std::min(capacity.window, capacity.step.rows);
  std::vector<Lane> lanes;
  int slots = 0;
  for (const Source& source : sources) {
    const int length = source.tokens.size();
    const Lane lane = {slots, length};
    slots += length + source.max_output;
    const bool fits = slots <= capacity.pages * kPageSize;
    if (!lanes.empty() && (!fits || std::ssize(lanes) == capacity.step.readouts)) break;
    if (!fits || length < 1 || length > longest || source.max_output < 1 ||
        source.max_output > capacity.window) {
      return absl::OutOfRangeError(absl::StrCat("the model has no room for ", length,
                                                " tokens in and ", source.max_output, " out"));
    }
    RETURN_IF_ERROR(CheckStop(stop));
    RETURN_IF_ERROR(model.Encode(SourceBatch(model.config(), source.tokens, lane.first_slot)));
    lanes.push_back(lane);
  }
  return lanes;
}

// `lanes` hold the first sources, and their results go in the first outputs.
absl::Status DecodeLanes(Transformer& model, std::span<const Lane> lanes,
                         std::span<const Source> sources, const std::stop_token& stop,
                         std::span<Output> outputs) {
  const Encoder encoder = model.config().encoder.value_or(Encoder());
  for (int index = 0;; ++index) {
    Batch batch;
    std::vector<Output*> running;
    for (size_t i = 0; i < lanes.size(); ++i) {
      if (outputs[i].finished || index >= sources[i].max_output) continue;
      const Token last = index == 0 ? encoder.start : outputs[i].tokens.back();
      AddDecoderRow(model.config(), lanes[i], index, last, batch);
      batch.draws.push_back({.readout = batch.readouts.back(), .top_k = 1, .top_p = 1});
      running.push_back(&outputs[i]);
    }
    if (running.empty()) return absl::OkStatus();
    RETURN_IF_ERROR(CheckStop(stop));
    RETURN_IF_ERROR(model.Submit(batch));
    ASSIGN_OR_RETURN(const StepResult result, model.Collect());
    for (size_t i = 0; i < running.size(); ++i) {
      const Drawn& drawn = result.draws[i];
      if (std::isnan(drawn.log_probability)) {
        return absl::InternalError("the model's logits are not finite");
      }
      running[i]->log_probability += drawn.log_probability;
      running[i]->finished = drawn.token == encoder.end;
      if (!running[i]->finished) running[i]->tokens.push_back(drawn.token);
    }
  }
}

}  // namespace

Batch SourceBatch(const ModelConfig& config, std::span<const Token> source, int first_slot) {
  const int length = source.size();
  Batch batch;
  for (int i = 0; i < length; ++i) {
    batch.rows.push_back({source[i], EncoderPosition(config, i), first_slot + i});
  }
  batch.spans.push_back({.row_count = length, .key_count = length, .first_entry = first_slot});
  ListPages(first_slot + length, batch);
  return batch;
}

void AddDecoderRow(const ModelConfig& config, const Lane& lane, int index, Token token,
                   Batch& batch) {
  const int row = batch.rows.size();
  const int output_slot = lane.first_slot + lane.source_length;
  batch.rows.push_back({token, DecoderPosition(config, index), output_slot + index});
  batch.spans.push_back({.first_row = row,
                         .row_count = 1,
                         .key_count = lane.source_length,
                         .first_entry = lane.first_slot});
  batch.spans.push_back({.first_row = row,
                         .row_count = 1,
                         .first_position = DecoderPosition(config, 0),
                         .key_count = index + 1,
                         .first_entry = output_slot});
  batch.readouts.push_back(row);
  ListPages(output_slot + index + 1, batch);
}

absl::StatusOr<std::vector<Output>> DecodeGreedily(Transformer& model,
                                                   std::span<const Source> sources,
                                                   const std::stop_token& stop) {
  std::vector<Output> outputs(sources.size());
  for (size_t done = 0; done < sources.size();) {
    const std::span<const Source> rest = sources.subspan(done);
    ASSIGN_OR_RETURN(const std::vector<Lane> lanes, EncodeSome(model, rest, stop));
    RETURN_IF_ERROR(DecodeLanes(model, lanes, rest, stop, std::span(outputs).subspan(done)));
    done += lanes.size();
  }
  return outputs;
}

}  // namespace repartee
