// The commands that work through a file of rows. Only row_service.cc sees protobuf for them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "src/jobs/job.h"

namespace repartee {

struct Settings;

enum class RowMode { kRespond, kScore };

struct RowArguments {
  std::filesystem::path input;
  std::optional<std::string> server;  // Unset, the server runs in this process.
  std::optional<int> concurrency;
};

struct BatchArguments {
  RowArguments rows;
  RowMode mode = RowMode::kRespond;
  std::filesystem::path output;
};

struct EvalArguments {
  RowArguments rows;
  std::filesystem::path output;  // A folder, or empty.
  std::filesystem::path scores;
  bool no_model = false;
  std::optional<int> sample;
  int resamples = 1000;
  uint64_t seed = 0;
  std::optional<double> safety_threshold;
};

absl::Status BatchCommand(const Settings& settings, const BatchArguments& arguments, bool json);
absl::Status EvalCommand(const Settings& settings, const EvalArguments& arguments, bool json);

// Connects to the server or starts one, and says on standard error what model it has.
absl::StatusOr<std::unique_ptr<RowService>> ConnectRowService(const Settings& settings,
                                                              const RowArguments& arguments,
                                                              RowMode mode);

// For JobOptions::on_progress: a line that a terminal keeps current, and a log gets now and then.
std::function<void(const JobProgress&)> ProgressPrinter();
std::string JobSummary(const JobProgress& done);

// The failure of a command that ran to its end, but without some rows.
absl::Status Incomplete(const std::string& message);
bool IsIncomplete(const absl::Status& status);
inline constexpr int kIncompleteExitCode = 3;

}  // namespace repartee
