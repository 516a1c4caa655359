// Requests to test with, and comparisons of responses.
#pragma once

#include <random>

#include "src/engine/request.h"
#include "tests/status_matchers.h"

namespace repartee {

// Ids from 0 to 39, which every test model has.
inline Tokens SomeTokens(int count, uint64_t seed) {
  std::mt19937_64 random(seed);
  Tokens tokens(count);
  for (Token& token : tokens) token = static_cast<Token>(random() % 40);
  return tokens;
}

// Candidates of exactly `tokens` tokens, each with four one-token probes.
inline Request SomeTurn(int context, int candidates, int tokens, uint64_t seed = 0) {
  return {.prompt = SomeTokens(context, seed),
          .sampling = {.count = candidates, .max_tokens = tokens, .seed = seed},
          .probes = {{{1}, {5, 6}}, {{2}, {5, 6}}, {{3}, {5, 6}}, {{4}, {5, 6}}}};
}

// The same turn, scored by an adapter.
inline Request WithAttributes(Request request) {
  request.probe_stem.clear();
  request.probes = {{.attribute = 0}, {.attribute = 1}, {.attribute = 2}, {.attribute = 3}};
  return request;
}

inline void ExpectNear(const std::vector<float>& actual, const std::vector<float>& expected,
                       float tolerance) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) EXPECT_NEAR(actual[i], expected[i], tolerance);
}

// Of a branch that failed, only the failure is compared.
inline void ExpectSameBranches(const Response& actual, const Response& expected,
                               float tolerance = 0) {
  ASSERT_EQ(actual.branches.size(), expected.branches.size());
  for (size_t i = 0; i < actual.branches.size(); ++i) {
    const BranchResult& got = actual.branches[i];
    const BranchResult& wanted = expected.branches[i];
    ASSERT_EQ(got.status.code(), wanted.status.code()) << "branch " << i;
    if (!got.status.ok()) continue;
    ASSERT_EQ(got.tokens, wanted.tokens) << "branch " << i;
    EXPECT_EQ(got.stopped, wanted.stopped);
    ExpectNear(got.log_probabilities, wanted.log_probabilities, tolerance);
    ASSERT_EQ(got.label_log_probabilities.size(), wanted.label_log_probabilities.size());
    for (size_t probe = 0; probe < got.label_log_probabilities.size(); ++probe) {
      ExpectNear(got.label_log_probabilities[probe], wanted.label_log_probabilities[probe],
                 tolerance);
    }
  }
}

}  // namespace repartee
