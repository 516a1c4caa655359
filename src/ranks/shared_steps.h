// Makes every rank run the steps that rank 0 plans.
#pragma once

#include <cstddef>
#include <vector>

#include "src/backend/communicator.h"
#include "src/batch/executor.h"

namespace repartee {

// Rank 0's executor. It broadcasts each call before making it, so that every rank submits and
// collects in the same order, however many steps are in flight.
class LeadingExecutor final : public Executor {
 public:
  // Both must outlive it.
  LeadingExecutor(Executor& local, Communicator& ranks) : local_(local), ranks_(ranks) {}
  LeadingExecutor(const LeadingExecutor&) = delete;
  LeadingExecutor& operator=(const LeadingExecutor&) = delete;
  // Dismisses the followers, unless a call failed: they may then be in the middle of a step.
  ~LeadingExecutor() override;

  ExecutorCapacity capacity() const override { return local_.capacity(); }
  absl::Status Submit(const Batch& batch) override;
  absl::StatusOr<StepResult> Collect() override;

 private:
  absl::Status Announce(const Batch& batch);

  Executor& local_;
  Communicator& ranks_;
  std::vector<std::byte> bytes_;
  absl::Status status_;
};

// What the other ranks do meanwhile. Returns OK once they are dismissed.
absl::Status FollowSteps(Executor& local, Communicator& ranks);

}  // namespace repartee
