#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "reports.pb.h"
#include "src/base/status.h"
#include "src/checkpoint/adapter_file.h"
#include "tools/repartee/commands.h"
#include "tools/repartee/console.h"
#include "tools/repartee/loading.h"

namespace repartee {
namespace {

constexpr double kGib = 1 << 30;

double Gib(int64_t bytes) { return static_cast<double>(bytes) / kGib; }

void PrintTable(const reports::Plan& plan, const TurnShape& turn) {
  Print(absl::StrFormat("%s: %.2f billion parameters in %s, on %d x %.1f GiB", plan.model(),
                        plan.billion_parameters(), plan.weights(), plan.tensor_parallel(),
                        plan.gpu_gib()));
  Print(absl::StrFormat(
      "Each rank:\n  weights %8.2f GiB\n  buffers %8.2f GiB\n  cache   %8.2f GiB  (%d tokens)",
      plan.weights_gib(), plan.buffers_gib(), plan.cache_gib(), plan.cache_tokens()));
  Print(absl::StrFormat("Turns at once: %d, with a context of %d and %d candidates of %d tokens",
                        plan.turns(), turn.context, turn.candidates, turn.tokens));
}

}  // namespace

absl::Status PlanCommand(const Settings& settings, const PlanArguments& arguments) {
  const v1::Config& config = settings.config;
  ASSIGN_OR_RETURN(const std::optional<WeightFormat> weights, WeightsOf(config));
  if (weights == WeightFormat::kF32) {
    return absl::InvalidArgumentError("plan is for GPUs, whose weights are bf16 or int8, not f32");
  }
  ASSIGN_OR_RETURN(const Checkpoint checkpoint,
                   FindCheckpoint(config.model(), CheckpointFiles::kWithoutWeights));
  const TurnShape& turn = arguments.turn;
  if (const int length = turn.context + turn.tokens + turn.probe_tokens;
      length > checkpoint.config.window) {
    return absl::InvalidArgumentError(absl::StrCat("--context, --tokens and scoring come to ",
                                                   length, " tokens, and the model's window is ",
                                                   checkpoint.config.window));
  }
  Deployment deployment{.weights = weights.value_or(WeightFormat::kBf16),
                        .ranks = config.tensor_parallel(),
                        .device_bytes = static_cast<int64_t>(arguments.gpu_gib * kGib)};
  Adapter adapter;
  if (const std::filesystem::path file = NamedAdapter(config).value_or(""); !file.empty()) {
    ASSIGN_OR_RETURN(adapter, ReadAdapter(file, checkpoint, /*weights=*/nullptr));
    deployment.adapter = &adapter;
  }
  ASSIGN_OR_RETURN(MemoryPlan plan, PlanMemory(checkpoint.config, deployment));
  const int64_t fixed_pages = (config.cache_tokens() + kPageSize - 1) / kPageSize;
  absl::Status fits = CheckFits(plan, std::max(fixed_pages, PagesOfTurn(turn)));
  if (fixed_pages > 0) plan.pages = std::min<int64_t>(plan.pages, fixed_pages);

  reports::Plan report;
  report.set_model(config.model());
  report.set_billion_parameters(static_cast<double>(ParameterCount(checkpoint.config)) / 1e9);
  report.set_weights(NameOf(deployment.weights));
  report.set_tensor_parallel(deployment.ranks);
  report.set_gpu_gib(arguments.gpu_gib);
  report.set_weights_gib(Gib(plan.weight_bytes));
  report.set_buffers_gib(Gib(plan.buffer_bytes));
  report.set_cache_gib(Gib(plan.cache_bytes()));
  report.set_cache_tokens(int64_t{plan.pages} * kPageSize);
  report.set_turns(TurnsThatFit(plan, turn));
  report.set_fits(fits.ok() && report.turns() > 0);
  if (settings.json) {
    RETURN_IF_ERROR(PrintJson(report));
  } else {
    PrintTable(report, turn);
  }
  if (!fits.ok() || report.fits()) return fits;
  return absl::ResourceExhaustedError(
      absl::StrCat("a turn needs a cache of ", PagesOfTurn(turn) * kPageSize,
                   " tokens, and cache_tokens is ", config.cache_tokens()));
}

}  // namespace repartee
