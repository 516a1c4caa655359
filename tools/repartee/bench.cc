#include <chrono>

#include "absl/strings/str_format.h"
#include "reports.pb.h"
#include "src/base/status.h"
#include "tools/repartee/commands.h"
#include "tools/repartee/console.h"
#include "tools/repartee/loading.h"

namespace repartee {

absl::Status BenchCommand(const Settings& settings, BenchOptions options) {
  const auto start = std::chrono::steady_clock::now();
  v1::Config config = settings.config;
  config.set_max_running_calls(options.concurrency);
  ASSIGN_OR_RETURN(const auto runtime, RuntimeOf(config, /*token_count=*/0));
  const std::chrono::duration<double> load_time = std::chrono::steady_clock::now() - start;
  const RuntimeInfo& info = runtime->info();
  options.token_count = info.model.vocabulary;
  options.adapter = info.adapter.has_value();
  ShowProgress("timing...");
  ASSIGN_OR_RETURN(const BenchResult result, RunBench(runtime->engine(), options));

  const v1::ModelInfo described = Describe(config, info);
  reports::Bench report;
  report.set_turn_seconds(result.turn_seconds);
  report.set_fastest_turn_seconds(result.fastest_turn_seconds);
  report.set_slowest_turn_seconds(result.slowest_turn_seconds);
  report.set_turns_per_second(result.turns_per_second);
  report.set_queue_seconds(result.queued_seconds);
  report.set_prefill_seconds(result.prefill_seconds);
  report.set_sampling_seconds(result.sampling_seconds);
  report.set_scoring_seconds(result.scoring_seconds);
  report.set_load_seconds(load_time.count());
  report.set_model(config.model());
  report.set_device(info.device.description);
  report.set_weights(NameOf(info.device.weights));
  report.set_tensor_parallel(info.ranks);
  report.set_adapter(described.adapter());
  if (settings.json) return PrintJson(report);

  Print(absl::StrFormat("%s, loaded in %.1f s", Summary(described), load_time.count()));
  Print(absl::StrFormat("context %d (%d cached), %d candidates of %d tokens, %d at once",
                        options.context, options.cached, options.candidates, options.tokens,
                        options.concurrency));
  Print(absl::StrFormat("turn      %8.3f s  (median; %.3f to %.3f over %d rounds)",
                        result.turn_seconds, result.fastest_turn_seconds,
                        result.slowest_turn_seconds, options.repeats));
  Print(
      absl::StrFormat("  queue   %8.3f s\n  prefill %8.3f s\n  sampling%8.3f s\n  scoring %8.3f s",
                      result.queued_seconds, result.prefill_seconds, result.sampling_seconds,
                      result.scoring_seconds));
  Print(absl::StrFormat("%.3f turns a second", result.turns_per_second));
  return absl::OkStatus();
}

}  // namespace repartee
