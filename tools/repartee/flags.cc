#include "tools/repartee/flags.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "absl/strings/str_join.h"
#include "tools/repartee/console.h"

namespace repartee {
namespace {

constexpr int kUsageExitCode = 2;

void AddFlag(const Flag& flag, CLI::App& parser) {
  const auto set = [&flag](const CLI::results_t& values) {
    for (const std::string& value : values) {
      if (const absl::Status status = flag.set(value); !status.ok()) {
        throw CLI::ValidationError(absl::StrCat(flag.name, " ", status.message()));
      }
    }
    return true;
  };
  CLI::Option* option = nullptr;
  if (flag.value.empty()) {
    option = parser.add_flag_callback(
        flag.name, [set] { set({""}); }, flag.help);
  } else {
    option = parser.add_option(flag.name, CLI::callback_t(set), flag.help)->type_name(flag.value);
    if (flag.name.starts_with("-")) {
      option->take_last()->required(flag.required);
    } else {
      option->expected(1, -1)->allow_extra_args()->required();
    }
  }
  if (!flag.excludes.empty()) option->group("Options without " + flag.excludes);
}

// CLI11 can check this itself, but then repeats the whole list in the help of each flag.
void CheckExclusions(const Command& command, const CLI::App& parser) {
  for (const Flag& flag : command.flags) {
    if (!flag.excludes.empty() && parser.count(flag.name) > 0 && parser.count(flag.excludes) > 0) {
      throw CLI::ValidationError(absl::StrCat(flag.name, " cannot be used with ", flag.excludes));
    }
  }
}

// Names the stray argument before anything that its being stray has left missing.
std::string Complaint(const CLI::App& parser, const CLI::ParseError& error,
                      const std::vector<Command>& commands) {
  std::vector<std::string> stray = parser.remaining(/*recurse=*/true);
  std::erase(stray, "--");
  if (!parser.get_subcommands().empty()) {
    const std::string name = parser.get_subcommands().front()->get_name();
    return absl::StrCat(
        stray.empty() ? error.what() : absl::StrCat(name, " does not take ", stray.front()),
        "\nSee `repartee ", name, " --help`.");
  }
  const auto name_of = [](std::string* out, const Command& command) { *out += command.name; };
  return absl::StrCat(stray.empty() ? "no command was given" : stray.front() + " is not a command",
                      "\nThe commands are ", absl::StrJoin(commands, ", ", name_of),
                      ". See `repartee --help`.");
}

}  // namespace

std::variant<const Command*, int> ParseCommandLine(int argc, char** argv,
                                                   const std::vector<Command>& commands) {
  CLI::App parser("A dialog server that samples many replies and returns the best safe one.",
                  "repartee");
  parser.set_version_flag("--version", "repartee " REPARTEE_VERSION);
  parser.require_subcommand(1);
  parser.footer(
      "Examples:\n"
      "  repartee chat\n"
      "  repartee index notes/ --output notes.db && repartee chat --docs notes.db --explain\n"
      "  repartee serve --listen 127.0.0.1:50051\n"
      "Each command has its own --help.");
  for (const Command& command : commands) {
    CLI::App& sub = *parser.add_subcommand(command.name, command.help);
    sub.footer("Examples:\n" + command.examples);
    for (const Flag& flag : command.flags) AddFlag(flag, sub);
    sub.callback([&] { CheckExclusions(command, sub); });
  }

  try {
    parser.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    return parser.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    Note("repartee: " + Complaint(parser, error, commands));
    return kUsageExitCode;
  }
  return &*std::ranges::find(commands, parser.get_subcommands().front()->get_name(),
                             &Command::name);
}

}  // namespace repartee
