// The command line, as data. Only flags.cc knows the parser.
#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace repartee {

// Stores a flag's value. An error says what the value must be.
using Setter = std::function<absl::Status(const std::string&)>;

struct Flag {
  // Without leading dashes, it is required, and takes every argument that is not a flag.
  std::string name;
  std::string value;  // What help calls the value. Empty for a switch.
  std::string help;
  Setter set;
  bool required = false;
  std::string excludes;  // A flag that cannot be given with it.
};

struct Command {
  std::string name;
  std::string help;
  std::string examples;
  std::vector<Flag> flags;
  std::function<absl::Status()> run;
};

// Sets the flags that were given, and returns the command to run. After help, the version or a
// mistake has been printed, it returns the exit code instead.
std::variant<const Command*, int> ParseCommandLine(int argc, char** argv,
                                                   const std::vector<Command>& commands);

// Passes a decimal number from `lowest` to `highest` to `store`.
template <typename Value, typename Store>
Setter Number(Value lowest, Value highest, Store store) {
  return [=](const std::string& text) {
    Value value{};
    bool parsed = false;
    if constexpr (std::is_integral_v<Value>) {
      parsed = absl::SimpleAtoi(text, &value);
    } else {
      parsed = absl::SimpleAtod(text, &value);
    }
    if (!parsed || !(value >= lowest && value <= highest)) {
      return absl::InvalidArgumentError(
          absl::StrCat("must be a ", std::is_integral_v<Value> ? "whole " : "", "number from ",
                       lowest, " to ", highest, ", not \"", text, "\""));
    }
    store(value);
    return absl::OkStatus();
  };
}

// Passes any text to `store`.
template <typename Store>
Setter Text(Store store) {
  return [=](const std::string& text) {
    store(text);
    return absl::OkStatus();
  };
}

// A `store` that assigns to `target`, which must outlive the parsing.
template <typename Target>
auto Into(Target& target) {
  return [&target](const auto& value) { target = value; };
}

inline Setter Switch(bool& target) {
  return Text([&target](const std::string&) { target = true; });
}

}  // namespace repartee
