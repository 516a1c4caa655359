#pragma once

#include <cstdint>

namespace repartee {

struct EngineOptions {
  // Off, each branch reads the context through a span of its own: a baseline, and a check.
  bool share_context = true;
  int max_running = 32;  // Requests admitted at once, if the cache has room for them.
  int max_queued = 256;  // Requests that may wait for admission. More are refused.
  int window = 0;        // Narrows the executor's window. 0 leaves it as it is.
};

struct EngineStatistics {
  int queued = 0;
  int running = 0;
  int pages = 0;
  int pages_in_use = 0;  // Held by running requests.
  int pages_cached = 0;  // Held only by the prefix cache, which gives them up on demand.
  int steps_in_flight = 0;
  // Totals since the start.
  int64_t steps = 0;  // Collected.
  int64_t rows = 0;
};

}  // namespace repartee
