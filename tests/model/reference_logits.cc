#include "tests/model/reference_logits.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "src/base/status.h"
#include "src/checkpoint/checkpoint.h"
#include "src/checkpoint/safetensors.h"
#include "src/model/encoder_decoder.h"

namespace repartee {
namespace {

absl::StatusOr<std::vector<float>> ReadWhole(const StoredTensor::Map& tensors, const char* name) {
  if (!tensors.contains(name)) return absl::NotFoundError(absl::StrCat("no reference ", name));
  return tensors.at(name).ReadAll();
}

}  // namespace

absl::StatusOr<ReferenceLogits> ReadReferenceLogits(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const StoredTensor::Map tensors, StoredTensor::Open(file));
  ASSIGN_OR_RETURN(const std::vector<float> tokens, ReadWhole(tensors, "tokens"));
  ASSIGN_OR_RETURN(const std::vector<float> positions, ReadWhole(tensors, "positions"));
  ReferenceLogits reference{.tokens = {tokens.begin(), tokens.end()},
                            .positions = {positions.begin(), positions.end()}};
  ASSIGN_OR_RETURN(reference.logits, ReadWhole(tensors, "logits"));
  if (tensors.contains("source")) {
    ASSIGN_OR_RETURN(const std::vector<float> source, ReadWhole(tensors, "source"));
    ASSIGN_OR_RETURN(const std::vector<float> greedy, ReadWhole(tensors, "greedy"));
    reference.source.assign(source.begin(), source.end());
    reference.greedy.assign(greedy.begin(), greedy.end());
  }
  return reference;
}

absl::StatusOr<std::unique_ptr<Transformer>> LoadModel(const std::string& model, Backend& backend,
                                                       int pages, const Communicator& ranks) {
  ASSIGN_OR_RETURN(const Checkpoint checkpoint, FindCheckpoint(model));
  ASSIGN_OR_RETURN(const std::unique_ptr<WeightSource> weights, OpenWeights(checkpoint));
  return Transformer::Load(checkpoint.config, *weights, backend,
                           {.pages = pages, .rank = ranks.rank(), .ranks = ranks.size()});
}

absl::StatusOr<std::vector<float>> StepLogits(Transformer& model, Backend& backend,
                                              const Batch& batch) {
  const ExecutorCapacity capacity = model.capacity();
  RETURN_IF_ERROR(CheckBatch(batch, capacity.step, capacity.pages, capacity.token_count));
  RETURN_IF_ERROR(model.Submit(batch));
  RETURN_IF_ERROR(model.Collect().status());
  std::vector<float> logits(batch.readouts.size() * model.config().vocabulary);
  if (!logits.empty()) RETURN_IF_ERROR(backend.Download(model.logits(), logits));
  return logits;
}

Batch SequenceBatch(std::span<const Token> tokens, int first, int count) {
  Batch batch;
  for (int position = first; position < first + count; ++position) {
    batch.rows.push_back({.token = tokens[position], .position = position, .slot = position});
  }
  batch.spans.push_back({.row_count = count, .key_count = first + count});
  batch.pages.resize(CeilDiv(first + count, kPageSize));
  std::iota(batch.pages.begin(), batch.pages.end(), 0);
  return batch;
}

absl::StatusOr<std::vector<float>> SequenceLogits(Transformer& model, Backend& backend,
                                                  std::span<const Token> tokens,
                                                  std::span<const int> positions, int chunk) {
  constexpr int kSingleRows = 3;
  const StepLimits limits = model.capacity().step;
  chunk = std::min({chunk, limits.rows, limits.readouts});
  const int length = tokens.size();
  std::vector<float> all;
  for (int first = 0; first < length;) {
    const int count = std::clamp(length - kSingleRows - first, 1, chunk);
    Batch batch = SequenceBatch(tokens, first, count);
    for (const int position : positions) {
      if (position >= first && position < first + count) batch.readouts.push_back(position - first);
    }
    ASSIGN_OR_RETURN(const std::vector<float> logits, StepLogits(model, backend, batch));
    all.insert(all.end(), logits.begin(), logits.end());
    first += count;
  }
  return all;
}

absl::StatusOr<std::unique_ptr<Transformer>> LoadEncoderDecoder(const std::string& model,
                                                                Backend& backend, int pages) {
  ASSIGN_OR_RETURN(const Checkpoint checkpoint, FindEncoderDecoder(model));
  ASSIGN_OR_RETURN(const std::unique_ptr<WeightSource> weights, OpenWeights(checkpoint));
  return Transformer::Load(checkpoint.config, *weights, backend, {.pages = pages});
}

absl::StatusOr<std::vector<float>> DecoderLogits(const std::string& model, Backend& backend,
                                                 const ReferenceLogits& reference) {
  const Lane lane = {.first_slot = 5, .source_length = static_cast<int>(reference.source.size())};
  const int slots = lane.first_slot + lane.source_length + reference.tokens.size();
  ASSIGN_OR_RETURN(const auto t5, LoadEncoderDecoder(model, backend, CeilDiv(slots, kPageSize)));
  RETURN_IF_ERROR(t5->Encode(SourceBatch(t5->config(), reference.source, lane.first_slot)));
  std::vector<float> all;
  for (int index = 0; index < std::ssize(reference.tokens); ++index) {
    Batch batch;
    AddDecoderRow(t5->config(), lane, index, reference.tokens[index], batch);
    ASSIGN_OR_RETURN(const std::vector<float> logits, StepLogits(*t5, backend, batch));
    if (std::ranges::binary_search(reference.positions, index)) {
      all.insert(all.end(), logits.begin(), logits.end());
    }
  }
  return all;
}

float LargestDifference(std::span<const float> a, std::span<const float> b) {
  if (a.size() != b.size()) return INFINITY;
  float largest = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const float difference = std::abs(a[i] - b[i]);
    if (!std::isfinite(difference)) return INFINITY;
    largest = std::max(largest, difference);
  }
  return largest;
}

absl::StatusOr<float> LogitError(const std::string& model, const std::filesystem::path& reference,
                                 Backend& backend, const Communicator& ranks) {
  ASSIGN_OR_RETURN(const ReferenceLogits expected, ReadReferenceLogits(reference));
  if (!expected.source.empty()) {
    ASSIGN_OR_RETURN(const std::vector<float> logits, DecoderLogits(model, backend, expected));
    return LargestDifference(logits, expected.logits);
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<Transformer> transformer,
                   LoadModel(model, backend, CeilDiv(expected.tokens.size(), kPageSize), ranks));
  ASSIGN_OR_RETURN(const std::vector<float> logits,
                   SequenceLogits(*transformer, backend, expected.tokens, expected.positions));
  return LargestDifference(logits, expected.logits);
}

absl::Status CheckFixture(const std::filesystem::path& folder, Backend& backend, float tolerance,
                          const Communicator& ranks) {
  ASSIGN_OR_RETURN(const float error,
                   LogitError(folder, folder / "reference.safetensors", backend, ranks));
  if (error <= tolerance) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("the logits of ", folder.filename().string(),
                                          " differ by ", error, "; the tolerance is ", tolerance));
}

std::filesystem::path AdapterOfFixture(const std::filesystem::path& folder) {
  return folder / "../../adapters" / (folder.filename() += ".safetensors");
}

absl::StatusOr<float> RatingError(Generator& generator, const std::filesystem::path& folder) {
  const auto file = AdapterOfFixture(folder).replace_extension() += "-reference.safetensors";
  ASSIGN_OR_RETURN(const StoredTensor::Map tensors, StoredTensor::Open(file));
  ASSIGN_OR_RETURN(const std::vector<float> tokens, ReadWhole(tensors, "tokens"));
  ASSIGN_OR_RETURN(const std::vector<float> ends, ReadWhole(tensors, "ends"));
  ASSIGN_OR_RETURN(const std::vector<float> expected, ReadWhole(tensors, "log_odds"));

  // The first reply is empty.
  const auto at = [&](float index) { return tokens.begin() + static_cast<int>(index); };
  Request request{.prompt = {tokens.begin(), at(ends[0])}};
  for (const float end : ends) request.given.emplace_back(at(ends[0]), at(end));
  for (int i = 0; i < kAttributes; ++i) request.probes.push_back({.attribute = i});
  ASSIGN_OR_RETURN(const Response response, generator.Generate(request, {}));
  std::vector<float> log_odds;
  for (const BranchResult& branch : response.branches) {
    for (const std::vector<float>& labels : branch.label_log_probabilities) {
      log_odds.push_back(labels[0] - labels[1]);
    }
  }
  return LargestDifference(log_odds, expected);
}

}  // namespace repartee
