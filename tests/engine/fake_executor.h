// A model whose output hashes exactly what each row sees, and the answer that it should give.
#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "src/batch/executor.h"
#include "src/engine/request.h"

namespace repartee {

inline constexpr int kFakeTokenCount = 50;
// A row that sees this token has NaN logits. It is drawn only by a fake that is `poisonous`.
inline constexpr Token kPoison = kFakeTokenCount - 1;

// Fails any step that CheckBatch refuses, or in which a row sees a key that is missing or stale.
// Where each span starts is part of the hash, so a change of span structure changes the output.
class FakeExecutor final : public Executor {
 public:
  explicit FakeExecutor(int steps_in_flight = 1, int pages = 256, StepLimits limits = {});

  ExecutorCapacity capacity() const override { return capacity_; }
  absl::Status Submit(const Batch& batch) override;
  absl::StatusOr<StepResult> Collect() override;

  // Works the request out one sequence at a time, with no cache and no batch.
  Response Expected(const Request& request) const;

  bool poisonous = false;
  std::function<absl::Status()> before_collect;
  std::vector<Batch> batches;  // All that were submitted.

 private:
  struct Key {
    Token token = -1;
    int position = -1;
  };

  Drawn DrawFrom(uint64_t state, float uniform) const;

  ExecutorCapacity capacity_;
  std::vector<Key> cache_;
  std::vector<Drawn> previous_draws_;
  std::deque<StepResult> results_;
};

}  // namespace repartee
