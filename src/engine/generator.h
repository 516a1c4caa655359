#pragma once

#include <stop_token>

#include "absl/status/statusor.h"
#include "src/engine/request.h"

namespace repartee {

// What the dialog layer needs from the engine. Thread-safe.
class Generator {
 public:
  virtual ~Generator() = default;

  // The most tokens that a prompt, a branch, the stem and a probe may have together.
  virtual int window() const = 0;

  // Blocks until the request ends. A stop request ends it as CANCELLED and frees its pages.
  // Fails with INVALID_ARGUMENT for a request that is malformed or could never fit,
  // RESOURCE_EXHAUSTED when the queue is full, and UNAVAILABLE once the executor has failed.
  virtual absl::StatusOr<Response> Generate(const Request& request, std::stop_token stop) = 0;
};

}  // namespace repartee
