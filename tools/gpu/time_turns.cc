// Times standard and long turns on the GPU, through the engine, and prints a JSON line for each.
// Usage: gpu_time_turns SHAPE bf16|int8 shared|unshared
#include <iostream>
#include <string>

#include "absl/strings/str_format.h"
#include "src/base/status.h"
#include "src/runtime/runtime.h"
#include "tools/bench/bench.h"

namespace repartee {
namespace {

// The least work that a turn's stages need. Prefill counts no more of the last layer than its
// keys and values, and a step counts each weight and each cached key once.
struct Work {
  double prefill_flops;
  double step_bytes;
};

Work WorkOf(const RuntimeInfo& info, const BenchOptions& turn) {
  const ModelConfig& model = info.model;
  const double queries = model.query_heads * model.head_size;
  const double keys = model.kv_heads * model.head_size;
  const double layer = model.width * (2 * queries + 2 * keys + 3.0 * model.feed_forward);
  const double attention = queries * (turn.context + 1);
  const double weights = model.layers * layer + 1.0 * model.vocabulary * model.width;
  const double slots = turn.concurrency * (turn.context + turn.candidates * turn.tokens / 2.0);
  return {.prefill_flops = 2.0 * turn.context *
                           ((model.layers - 1) * (layer + attention) + 2 * keys * model.width),
          .step_bytes = weights * (info.device.weights == WeightFormat::kInt8 ? 1 : 2) +
                        slots * model.layers * 2 * keys * info.device.cache_element_bytes};
}

absl::Status TimeTurns(const std::string& shape, const std::string& weights,
                       const std::string& sharing) {
  ASSIGN_OR_RETURN(
      const auto runtime,
      StartRuntime({.model = "random:" + shape,
                    .device = Device::kCuda,
                    .weights = weights == "int8" ? WeightFormat::kInt8 : WeightFormat::kBf16,
                    .engine = {.share_context = sharing == "shared"}}));
  for (const int context : {256, 1024}) {
    for (const int concurrency : {1, 8}) {
      const BenchOptions turn = {.context = context,
                                 .concurrency = concurrency,
                                 .warm_up = 2,
                                 .repeats = 3,
                                 .token_count = runtime->info().model.vocabulary};
      ASSIGN_OR_RETURN(const BenchResult result, RunBench(runtime->engine(), turn));
      const Work work = WorkOf(runtime->info(), turn);
      // The first token of each candidate is drawn by the prefill.
      const double step_seconds = result.sampling_seconds / (turn.tokens - 1);
      std::cout << absl::StrFormat(
                       R"({"model": "%s", "weights": "%s", "sharing": "%s", "context": %d, )"
                       R"("concurrency": %d, "turn_seconds": %g, "turns_per_second": %g, )"
                       R"("prefill_seconds": %g, "prefill_flops": %g, "step_seconds": %g, )"
                       R"("step_bytes": %g, "scoring_seconds": %g})",
                       shape, weights, sharing, context, concurrency, result.turn_seconds,
                       result.turns_per_second, result.prefill_seconds, work.prefill_flops,
                       step_seconds, work.step_bytes, result.scoring_seconds)
                << std::endl;
    }
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace repartee

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 4 ? repartee::TimeTurns(argv[1], argv[2], argv[3])
                : absl::InvalidArgumentError("expected SHAPE bf16|int8 shared|unshared");
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
