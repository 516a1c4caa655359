#include "src/runtime/runtime.h"

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "src/backend/cpu/cpu_backend.h"
#include "src/backend/cuda/cuda_backend.h"
#include "src/base/quotas.h"
#include "src/base/status.h"
#include "src/checkpoint/adapter_file.h"
#include "src/checkpoint/checkpoint.h"
#include "src/model/memory_plan.h"
#include "src/model/shard.h"
#include "src/model/transformer.h"
#include "src/ranks/shared_steps.h"

namespace repartee {
namespace {

constexpr int64_t kHostCacheBytes = int64_t{2} << 30;
constexpr int64_t kFewestHostCacheTokens = 8192;
// A context that fills the window still leaves this much of the cache to its branches.
constexpr int64_t kBranchTokens = 4096;

// The least of the ranks' values. Each travels as two halves, which float32 holds exactly.
absl::StatusOr<int> LeastOfAll(int value, Communicator& ranks) {
  constexpr int kHalf = 1 << 16;
  std::vector<float> halves(2 * ranks.size());
  const auto [high, low] = std::div(value, kHalf);
  halves[2 * ranks.rank()] = static_cast<float>(high);
  halves[2 * ranks.rank() + 1] = static_cast<float>(low);
  RETURN_IF_ERROR(ranks.AllReduce(halves));
  for (size_t i = 0; i < halves.size(); i += 2) {
    value = std::min(value, static_cast<int>(halves[i]) * kHalf + static_cast<int>(halves[i + 1]));
  }
  return value;
}

absl::Status CheckCudaCanRun(const RuntimeOptions& options, const ModelConfig& config,
                             const Shard& shard) {
  const auto refuse = [](const auto&... parts) {
    return absl::InvalidArgumentError(absl::StrCat("the CUDA back end needs ", parts...));
  };
  if (options.weights == WeightFormat::kF32) return refuse("bf16 or int8 weights, not f32");
  if (config.head_size != 64 && config.head_size != 128) {
    return refuse("a head size of 64 or 128, not ", config.head_size);
  }
  if (config.width % 8 != 0 || shard.feed_forward.count % 8 != 0) {
    return refuse("widths that are multiples of 8, not ", config.width, " and ",
                  shard.feed_forward.count);
  }
  return FindCudaDevice();
}

absl::StatusOr<std::unique_ptr<Backend>> NewBackend(const RuntimeOptions& options,
                                                    const ModelConfig& config, const Shard& shard) {
  const BackendOptions backend{.weights = options.weights,
                               .threads = options.threads,
                               .limits = options.limits,
                               .ranks = options.ranks};
  if (options.new_backend) return options.new_backend(backend);
  if (options.device == Device::kCpu) return NewCpuBackend(backend);
  const absl::Status cuda = CheckCudaCanRun(options, config, shard);
  if (options.device == Device::kCuda) RETURN_IF_ERROR(cuda);
  ASSIGN_OR_RETURN(const int all_have_cuda, LeastOfAll(cuda.ok() ? 1 : 0, *options.ranks));
  return all_have_cuda != 0 ? NewCudaBackend(backend) : NewCpuBackend(backend);
}

absl::StatusOr<int> ChoosePages(const RuntimeOptions& options, const ModelConfig& config,
                                const Adapter* adapter, const DeviceInfo& device) {
  ASSIGN_OR_RETURN(const MemoryPlan plan,
                   PlanMemory(config, {.weights = device.weights,
                                       .cache_element_bytes = device.cache_element_bytes,
                                       .limits = device.limits,
                                       .ranks = options.ranks->size(),
                                       .device_bytes = device.free_bytes.value_or(0),
                                       .adapter = adapter}));
  int64_t pages = CeilDiv(options.cache_tokens, kPageSize);
  if (device.free_bytes) {
    if (pages == 0) pages = std::max<int64_t>(plan.pages, PagesOfTurn(TurnShape{}));
    RETURN_IF_ERROR(CheckFits(plan, pages));
  } else if (pages == 0) {
    // The prefix cache grows until it is full, so it gets only half of what the weights leave.
    const int ranks = options.ranks->size();
    const int64_t bytes =
        std::min(kHostCacheBytes / ranks, (MemoryLimit() / ranks - plan.weight_bytes) / 2);
    pages = std::max(bytes / plan.page_bytes, kFewestHostCacheTokens / kPageSize);
  }
  return LeastOfAll(static_cast<int>(pages), *options.ranks);
}

// One rank's share of the model.
struct LoadedShard {
  std::unique_ptr<Backend> backend;
  std::unique_ptr<Transformer> transformer;
  std::optional<AdapterInfo> adapter;
};

absl::StatusOr<LoadedShard> LoadShard(const RuntimeOptions& options) {
  constexpr int64_t kMostTokens = int64_t{kMaxPages} * kPageSize;
  if (options.cache_tokens < 0 || options.cache_tokens > kMostTokens) {
    return absl::InvalidArgumentError(absl::StrCat("the cache must hold from 0 to ", kMostTokens,
                                                   " tokens, not ", options.cache_tokens));
  }
  const Communicator& ranks = *options.ranks;
  ASSIGN_OR_RETURN(const Checkpoint checkpoint, FindCheckpoint(options.model));
  const ModelConfig& config = checkpoint.config;
  ASSIGN_OR_RETURN(const Shard shard, ShardOf(config, ranks.rank(), ranks.size()));
  ASSIGN_OR_RETURN(const std::unique_ptr<WeightSource> weights, OpenWeights(checkpoint));

  LoadedShard loaded;
  std::unique_ptr<Adapter> adapter;
  if (const std::filesystem::path file = options.adapter; !file.empty()) {
    adapter = std::make_unique<Adapter>();
    ASSIGN_OR_RETURN(*adapter, ReadAdapter(file, checkpoint, weights.get()));
    loaded.adapter = {file.filename(), adapter->safety_threshold};
  }
  ASSIGN_OR_RETURN(loaded.backend, NewBackend(options, config, shard));
  ASSIGN_OR_RETURN(const int pages,
                   ChoosePages(options, config, adapter.get(), loaded.backend->info()));
  ASSIGN_OR_RETURN(loaded.transformer, Transformer::Load(config, *weights, *loaded.backend,
                                                         {.pages = pages,
                                                          .token_count = options.token_count,
                                                          .rank = ranks.rank(),
                                                          .ranks = ranks.size(),
                                                          .adapter = adapter.get()}));
  // Rank 0 is not ready until every rank is.
  RETURN_IF_ERROR(LeastOfAll(0, *options.ranks).status());
  return loaded;
}

// Clients trim their history to the window, so it must not promise more than the cache can hold.
EngineOptions FitWindow(EngineOptions options, int64_t cache_tokens) {
  const int most = static_cast<int>(cache_tokens - std::min(cache_tokens / 2, kBranchTokens));
  options.window = options.window > 0 ? std::min(options.window, most) : most;
  return options;
}

class LeaderRuntime final : public Runtime {
 public:
  LeaderRuntime(LoadedShard shard, const RuntimeOptions& options)
      : shard_(std::move(shard)),
        info_{.model = shard_.transformer->config(),
              .adapter = shard_.adapter,
              .device = shard_.backend->info(),
              .ranks = options.ranks->size(),
              .cache_tokens = int64_t{shard_.transformer->capacity().pages} * kPageSize},
        executor_(*shard_.transformer, *options.ranks),
        engine_(executor_, FitWindow(options.engine, info_.cache_tokens)) {}

  Engine& engine() override { return engine_; }
  const RuntimeInfo& info() const override { return info_; }

 private:
  LoadedShard shard_;
  RuntimeInfo info_;
  LeadingExecutor executor_;
  Engine engine_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Runtime>> StartRuntime(const RuntimeOptions& options) {
  ASSIGN_OR_RETURN(LoadedShard shard, LoadShard(options));
  return std::make_unique<LeaderRuntime>(std::move(shard), options);
}

absl::Status FollowRuntime(const RuntimeOptions& options) {
  ASSIGN_OR_RETURN(const LoadedShard shard, LoadShard(options));
  return FollowSteps(*shard.transformer, *options.ranks);
}

}  // namespace repartee
