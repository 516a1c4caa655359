#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <cstdio>
#include <cstdlib>

#include "src/base/status.h"
#include "src/dialog/config.h"
#include "src/runtime/parallel_runtime.h"
#include "tools/repartee/command_table.h"
#include "tools/repartee/console.h"

namespace repartee {
namespace {

// Standard output is kept for results. Only `serve` logs more than warnings.
void LogToStandardError() {
  spdlog::set_default_logger(spdlog::stderr_color_mt("repartee"));
  spdlog::set_pattern("%Y-%m-%d %H:%M:%S.%e %^%l%$ %v");
  spdlog::set_level(spdlog::level::warn);
}

absl::Status Run(const Command& command, Arguments& arguments) {
  Settings& settings = arguments.settings;
  ASSIGN_OR_RETURN(settings.config, LoadConfig(arguments.config_file));
  Overlay(settings.flags, settings.config);
  RETURN_IF_ERROR(command.run());
  if (std::ferror(stdout) != 0) return absl::DataLossError("could not write to standard output");
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  LogToStandardError();
  if (const std::optional<int> exit_code = RunIfFollower()) return *exit_code;

  Arguments arguments;
  const std::vector<Command> commands = CommandTable(arguments);
  const std::variant<const Command*, int> parsed = ParseCommandLine(argc, argv, commands);
  if (const int* exit_code = std::get_if<int>(&parsed)) return *exit_code;

  const absl::Status status = Run(**std::get_if<const Command*>(&parsed), arguments);
  if (status.ok()) return EXIT_SUCCESS;
  Note(absl::StrCat("repartee: ", status.message()));
  return IsIncomplete(status) ? kIncompleteExitCode : EXIT_FAILURE;
}

}  // namespace
}  // namespace repartee

int main(int argc, char** argv) { return repartee::Main(argc, argv); }
