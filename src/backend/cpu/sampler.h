#pragma once

#include <vector>

#include "src/backend/cpu/resources.h"

namespace repartee::cpu {

// Answers a step's draws and lookups from its logits, over the ids below `token_count`.
class Sampler {
 public:
  explicit Sampler(Cores& cores) : cores_(cores) {}

  // `result` already has a place for each draw and lookup.
  void Sample(const Batch& batch, const CpuActivations& logits, int token_count,
              StepResult& result);

 private:
  Cores& cores_;
  std::vector<float> log_totals_;  // Of each read-out row's softmax.
};

}  // namespace repartee::cpu
