// Checks any back end against logits and ratings that transformers computed.
#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "src/backend/backend.h"
#include "src/base/token.h"
#include "src/engine/generator.h"
#include "src/model/transformer.h"

namespace repartee {

// The folders of tests/fixtures/models. All of them fit the CUDA back end. Their logits have a
// standard deviation of about 1.
inline constexpr std::array kModelFixtures = {"lamda", "llama", "llama-biased", "qwen2", "qwen3"};

// Those with an adapter in tests/fixtures/adapters.
inline constexpr std::array kAdapterFixtures = {"llama", "qwen3"};

struct ReferenceLogits {
  Tokens tokens;
  std::vector<int> positions;  // Ascending.
  std::vector<float> logits;   // [positions, vocabulary]
  // With an encoder: its input, and the start of the greedy output. `tokens` are the decoder's.
  Tokens source;
  Tokens greedy;
};

absl::StatusOr<ReferenceLogits> ReadReferenceLogits(const std::filesystem::path& file);

// Loads the share of `ranks.rank()`. `model` is any value of --model.
absl::StatusOr<std::unique_ptr<Transformer>> LoadModel(const std::string& model, Backend& backend,
                                                       int pages,
                                                       const Communicator& ranks = SoleRank());

// Runs one step, and returns the logits of its read-out rows.
absl::StatusOr<std::vector<float>> StepLogits(Transformer& model, Backend& backend,
                                              const Batch& batch);

// `count` of `tokens`, from `first` on, as one sequence that lies on the cache's first pages.
Batch SequenceBatch(std::span<const Token> tokens, int first, int count);

// The logits at `positions` of one sequence. It runs in steps of at most `chunk` rows, and its last
// three tokens in steps of their own, as sampling would run them.
absl::StatusOr<std::vector<float>> SequenceLogits(Transformer& model, Backend& backend,
                                                  std::span<const Token> tokens,
                                                  std::span<const int> positions, int chunk = 100);

// Loads a T5 model.
absl::StatusOr<std::unique_ptr<Transformer>> LoadEncoderDecoder(const std::string& model,
                                                                Backend& backend, int pages);

// Its logits for the source, tokens and positions of `reference`.
absl::StatusOr<std::vector<float>> DecoderLogits(const std::string& model, Backend& backend,
                                                 const ReferenceLogits& reference);

// Infinite when the sizes differ or a value is not finite.
float LargestDifference(std::span<const float> a, std::span<const float> b);

// The largest difference between a model's logits on `backend` and those in the file `reference`.
// `ranks` is the back end's communicator, and every rank makes this call.
absl::StatusOr<float> LogitError(const std::string& model, const std::filesystem::path& reference,
                                 Backend& backend, const Communicator& ranks = SoleRank());

// OK when the fixture in `folder` is within `tolerance` of its reference. Otherwise the message
// gives the difference.
absl::Status CheckFixture(const std::filesystem::path& folder, Backend& backend, float tolerance,
                          const Communicator& ranks = SoleRank());

// The adapter of the fixture in `folder`.
std::filesystem::path AdapterOfFixture(const std::filesystem::path& folder);

// The largest difference between the log-odds of `generator`, which runs the fixture in `folder`
// with its adapter, and those of the reference. Theirs have a standard deviation of about 1.
absl::StatusOr<float> RatingError(Generator& generator, const std::filesystem::path& folder);

}  // namespace repartee
