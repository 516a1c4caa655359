#include "tests/cuda/turn.h"

#include <cstdlib>
#include <random>
#include <vector>

#include "src/base/status.h"
#include "tests/model/reference_logits.h"

namespace repartee {
namespace {

constexpr int kCandidates = 16;
constexpr int kCandidateTokens = 5;

Request ScoringRequest(const Runtime& runtime) {
  Request request{.probe_stem = {5}, .probes = {{{6}, {10, 11}}, {{7, 8}, {10, 300}}}};
  if (runtime.info().adapter) request = {.probes = {{.attribute = 3}, {.attribute = 0}}};
  std::mt19937 random;
  for (int i = 0; i < 90; ++i) request.prompt.push_back(random() % 300);
  return request;
}

std::vector<float> AllScores(const Response& response) {
  std::vector<float> scores;
  const auto append = [&](const std::vector<float>& more) {
    scores.insert(scores.end(), more.begin(), more.end());
  };
  for (const BranchResult& branch : response.branches) {
    append(branch.log_probabilities);
    for (const std::vector<float>& labels : branch.label_log_probabilities) append(labels);
  }
  return scores;
}

}  // namespace

std::filesystem::path FixtureFolder(const std::string& name) {
  const char* moved = std::getenv("REPARTEE_SOURCE_DIR");
  const std::filesystem::path root = moved != nullptr ? moved : REPARTEE_SOURCE_DIR;
  return root / "tests/fixtures/models" / name;
}

RuntimeOptions SmallRuntime(const std::string& fixture, Device device, WeightFormat weights) {
  return {.model = FixtureFolder(fixture),
          .device = device,
          .weights = weights,
          .threads = 1,
          .cache_tokens = 1024,
          .limits = StepLimits{.rows = 64, .readouts = 64}};
}

RuntimeOptions WithAdapter(RuntimeOptions options) {
  options.adapter = AdapterOfFixture(options.model);
  return options;
}

float ToleranceOf(WeightFormat weights) { return weights == WeightFormat::kInt8 ? 0.25F : 0.1F; }

absl::StatusOr<float> TurnDifference(Runtime& tested, Runtime& trusted) {
  Request sampling = ScoringRequest(tested);
  sampling.sampling = {.count = kCandidates, .max_tokens = kCandidateTokens, .seed = 1};
  ASSIGN_OR_RETURN(const Response sampled, tested.engine().Generate(sampling, {}));

  // Sampling again would not do: rounding may change one draw, and then all that follow it.
  Request scoring = ScoringRequest(trusted);
  for (const BranchResult& branch : sampled.branches) {
    RETURN_IF_ERROR(branch.status);
    scoring.given.push_back(branch.tokens);
  }
  ASSIGN_OR_RETURN(const Response scored, trusted.engine().Generate(scoring, {}));
  const std::vector<float> scores = AllScores(sampled);
  if (scores.size() != size_t{kCandidates} * (kCandidateTokens + 4)) {
    return absl::InternalError("the turn lacks some of its tokens or labels");
  }
  return LargestDifference(scores, AllScores(scored));
}

}  // namespace repartee
