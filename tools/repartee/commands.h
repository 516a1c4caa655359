// The commands of the `repartee` program. Each writes its result to standard output, and progress
// to standard error.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "repartee/v1/config.pb.h"
#include "src/model/memory_plan.h"
#include "tools/bench/bench.h"

namespace repartee {

// What every command is given.
struct Settings {
  v1::Config config;  // The defaults, then the --config file, then the flags.
  v1::Config flags;   // The flags alone.
  bool json = false;
};

struct ChatArguments {
  std::optional<std::string> server;  // Unset, the server runs in this process.
  std::optional<std::string> once;
  bool explain = false;
};

struct IndexArguments {
  std::vector<std::filesystem::path> sources;
  std::filesystem::path output;
};

struct PerplexityArguments {
  int window = 0;  // 0: the longest that the model and the cache allow.
};

struct PlanArguments {
  double gpu_gib = 78;  // What an 80 GB H100 has left after the driver and NCCL.
  TurnShape turn;
};

absl::Status ServeCommand(const Settings& settings);
absl::Status ChatCommand(const Settings& settings, const ChatArguments& arguments);
absl::Status IndexCommand(const Settings& settings, const IndexArguments& arguments);
absl::Status ToolCommand(const Settings& settings, const std::string& query);
absl::Status TokenizeCommand(const Settings& settings);
absl::Status PerplexityCommand(const Settings& settings, const PerplexityArguments& arguments);
absl::Status BenchCommand(const Settings& settings, BenchOptions options);
absl::Status PlanCommand(const Settings& settings, const PlanArguments& arguments);

}  // namespace repartee
