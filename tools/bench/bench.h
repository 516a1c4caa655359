// Times whole turns: a context, sampled candidates of an exact length, and four scores for each.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "src/engine/generator.h"

namespace repartee {

// The defaults are the standard turn. The long turn has a context of 1,024, and the warm turn adds
// 32 tokens to a cached 1,024: context 1,056 with `cached` 1,024.
struct BenchOptions {
  int context = 256;
  int cached = 0;  // Leading tokens of each context that are put in the cache before the timing.
  int candidates = 16;
  int tokens = 32;      // Of each candidate. No token stops one early.
  int concurrency = 1;  // Turns that start together in each round.
  int warm_up = 1;      // Rounds that are not timed.
  int repeats = 5;      // Rounds that are.
  int token_count = 0;  // Contexts are random ids below this. Required.
  uint64_t seed = 0;
  // Scores with the generator's adapter. Otherwise a score is one token and two of its logits.
  bool adapter = false;
};

// Times are in seconds. Each is a median over the timed turns.
struct BenchResult {
  double turn_seconds = 0;
  double fastest_turn_seconds = 0;
  double slowest_turn_seconds = 0;
  double turns_per_second = 0;  // `concurrency` over the median round's time.
  double queued_seconds = 0;
  double prefill_seconds = 0;
  double sampling_seconds = 0;
  double scoring_seconds = 0;
};

// Every turn has a context and a cache scope of its own, so a cold turn is cold on a generator
// that has run the benchmark before. Fails if a turn did other work than was asked of it.
absl::StatusOr<BenchResult> RunBench(Generator& generator, const BenchOptions& options);

}  // namespace repartee
