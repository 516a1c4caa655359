#pragma once

#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace repartee::translator {

// The operator's words around each sentence. Only they may spell control tokens.
struct Prompt {
  std::string before;
  std::string after;
};

// Calls come from one thread at a time.
class Model {
 public:
  virtual ~Model() = default;

  // One translation for each sentence, or an error. It gives up once `stop` is requested.
  virtual absl::StatusOr<std::vector<std::string>> Translate(const Prompt& prompt,
                                                             std::span<const std::string> sentences,
                                                             const std::stop_token& stop) = 0;
};

// May take minutes, and gives up once its argument is requested.
using ModelLoader = std::function<absl::StatusOr<std::unique_ptr<Model>>(const std::stop_token&)>;

}  // namespace repartee::translator
