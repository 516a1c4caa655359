#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tools/repartee/commands.h"
#include "tools/repartee/flags.h"
#include "tools/repartee/row_commands.h"

namespace repartee {

// Where the flags put their values.
struct Arguments {
  std::filesystem::path config_file;
  Settings settings;
  ChatArguments chat;
  BatchArguments batch;
  EvalArguments eval;
  IndexArguments index;
  std::vector<std::string> query;
  PerplexityArguments perplexity;
  BenchOptions bench;
  PlanArguments plan;
};

// Every command with its flags and help. `arguments` must outlive the result.
std::vector<Command> CommandTable(Arguments& arguments);

}  // namespace repartee
