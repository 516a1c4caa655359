#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>

#include "absl/status/statusor.h"
#include "src/batch/executor.h"
#include "src/engine/options.h"
#include "src/engine/request.h"
#include "src/engine/turn.h"
#include "src/kv/page_pool.h"

namespace repartee {

// Turns requests into steps and step results into responses. It has no thread and no device.
//
// Requests are admitted in order, each with a reservation for its peak, so a running one never
// waits for a page and is never preempted. Not thread-safe.
class Scheduler {
 public:
  using Ticket = int64_t;
  // Called once, from Complete or End. It must not call the scheduler.
  using Callback = std::function<void(absl::StatusOr<Response>)>;

  Scheduler(const ExecutorCapacity& capacity, const EngineOptions& options);

  int window() const { return capacity_.window; }
  EngineStatistics statistics() const;

  // Refuses a request as Generator::Generate does, and then never calls `done`.
  absl::StatusOr<Ticket> Submit(Request request, Callback done);
  // Ends a request with `status` and frees its pages at once. Does nothing if it has ended.
  void End(Ticket ticket, const absl::Status& status);
  void EndAll(const absl::Status& status);

  // Fills `batch` with the next step, which must then be run. False when the executor holds all
  // the steps that it can, or nothing can be done until one is completed or a request comes.
  bool Plan(Batch& batch);
  // Takes the result of the oldest step in flight.
  void Complete(const StepResult& result);
  int steps_in_flight() const { return static_cast<int>(planned_steps_ - completed_steps_); }

 private:
  struct Entry {
    Ticket ticket;
    int pages;  // At its peak.
    Callback done;
    std::unique_ptr<Turn> turn;
  };

  bool HasRoomFor(int pages) const;
  void Admit();

  ExecutorCapacity capacity_;
  EngineOptions options_;
  PagePool pool_;
  std::list<Entry> queued_;  // Both oldest first.
  std::list<Entry> running_;
  Ticket last_ticket_ = 0;
  int64_t planned_steps_ = 0;
  int64_t completed_steps_ = 0;
  int64_t rows_ = 0;
};

}  // namespace repartee
