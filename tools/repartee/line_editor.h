#pragma once

#include <memory>
#include <optional>
#include <string>

struct editline;
struct history;

namespace repartee {

// Reads lines from the terminal on standard input, with editing keys and a history that is kept
// only in memory. It echoes to standard error.
class LineEditor {
 public:
  LineEditor();

  // Nothing at the end of input. Ctrl-C gives an empty line, if SIGINT has a handler.
  std::optional<std::string> ReadLine();

 private:
  std::unique_ptr<struct history, void (*)(struct history*)> history_;
  std::unique_ptr<editline, void (*)(editline*)> editor_;
};

}  // namespace repartee
