#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <stop_token>
#include <thread>

#include "src/batch/executor.h"
#include "src/engine/generator.h"
#include "src/engine/options.h"

namespace repartee {

class Scheduler;

// Runs requests on an executor, from one thread of its own that sleeps while there is no work.
// Every call is thread-safe, and none but Generate waits for the executor.
class Engine final : public Generator {
 public:
  // `executor` must outlive the engine, and serve no other.
  explicit Engine(Executor& executor, const EngineOptions& options = {});
  // Waits for the steps in flight. No call may be in progress: Fail ends those that are.
  ~Engine() override;

  int window() const override;
  absl::StatusOr<Response> Generate(const Request& request, std::stop_token stop) override;

  EngineStatistics statistics() const;

  // OK until the engine fails; from then on UNAVAILABLE, with the cause.
  absl::Status health() const;
  // Blocks until the engine fails or a stop is requested, and returns health().
  absl::Status WaitForFailure(std::stop_token stop) const;
  // Ends every call, now and later, as UNAVAILABLE, even while the executor is stuck in a step.
  // The engine does this itself when its executor fails. The first cause is kept.
  void Fail(const absl::Status& cause);

 private:
  absl::Status RunSteps(const std::stop_token& stop);

  Executor& executor_;
  mutable std::mutex mutex_;  // Guards scheduler_ and health_. Never held during a step.
  std::unique_ptr<Scheduler> scheduler_;
  absl::Status health_;
  std::condition_variable_any work_arrived_;
  mutable std::condition_variable_any failed_;
  std::jthread thread_;
};

}  // namespace repartee
