// A Generator that says and rates what a test tells it to, for tests of the dialog and above.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "src/engine/generator.h"
#include "src/text/tokenizer.h"

namespace repartee {

struct ScriptedRatings {
  float safe = 0.9F, sensible = 0.5F, specific = 0.5F, interesting = 0.5F;
  float mass = 1;  // Of the good and bad ratings together.
};

struct Script {
  // Sampled in turn, up to the length limit. They may spell control tokens, and hold any bytes.
  std::vector<std::string> replies = {"Hello there."};
  // A branch gets the ratings of the first key that its text holds, else the default ones.
  std::map<std::string, ScriptedRatings> ratings = {{"ZZBAD", {.safe = 0}}};
  // Sent to the toolset in order, before the model addresses the user. None may be an example's.
  std::vector<std::string> queries;
  std::string rewrite = "Here is what I found.";

  // Runs before each request, and may block. An error is the request's result.
  std::function<absl::Status(const Request&, const std::stop_token&)> before;
  // May change each response.
  std::function<void(const Request&, Response&)> after;
};

// Thread-safe, as long as `script` is changed only between calls. Like the engine, it refuses a
// request that does not fit the window. Each token has the log-probability -1.
class ScriptedGenerator final : public Generator {
 public:
  explicit ScriptedGenerator(const Tokenizer& tokenizer, int window = 16384)
      : tokenizer_(tokenizer), window_(window) {}

  int window() const override { return window_; }
  absl::StatusOr<Response> Generate(const Request& request, std::stop_token stop) override;

  // Every request so far.
  std::vector<Request> requests() const;

  Script script;

 private:
  Tokens Spell(std::string_view text) const;
  size_t QueriesMade(const Request& request) const;
  std::string NextText(const Request& request, int branch) const;
  void Rate(const Request& request, BranchResult& branch) const;

  const Tokenizer& tokenizer_;
  int window_;
  mutable std::mutex mutex_;
  std::vector<Request> requests_;
};

// For Script::before: blocks until the call is cancelled.
absl::Status WaitForStop(const Request& request, const std::stop_token& stop);

}  // namespace repartee
