// One request on its way through the steps: a trunk, its branches, and their probes.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <vector>

#include "src/batch/batch.h"
#include "src/engine/request.h"
#include "src/kv/page_pool.h"

namespace repartee {

// The random number of one draw, in [0, 1). It depends on nothing else, so neither does a sample.
float UniformFor(uint64_t seed, int candidate, int step);

// A step is planned in passes over the turns. Each claims its share of the step's `room`; then each
// appends its rows, which lie together so that one span serves them all; then each appends its
// attribute rows, which must end the batch; then each settles its pages, which no earlier pass may
// free, or one step would write a slot twice.
//
// A row reads up to three spans: the trunk, its branch with the stem, and its probe. They do not
// depend on chunking, the cache or other turns, which is what makes results reproducible.
class Turn {
 public:
  // `request` has passed CheckRequest. While it is planned, `pool` must have its PeakPages to give.
  Turn(Request request, PagePool& pool, bool share_context);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

  void ClaimSampling(StepLimits& room);
  // Claims prefill, given tokens, stems and probes. False if there is more than `room` had.
  bool ClaimRest(StepLimits& room);
  void Append(int64_t step, Batch& batch);
  void AppendAttributes(Batch& batch);
  void SettlePages();

  // Takes in its part of a step's result, if it has one. Steps come in order.
  void Absorb(int64_t step, const StepResult& result);
  bool finished() const;
  Response TakeResponse();

 private:
  using Clock = std::chrono::steady_clock;

  struct Branch {
    BranchResult result;  // `tokens` holds those that are known.
    bool given = false;
    bool sampling = false;  // More tokens may come.
    std::vector<int32_t> pages;
    // Counts of what has been planned, including steps in flight.
    int draws = 0;
    int keys = 0;
    int probes = 0;
    int latest_draw = 0;     // Its index in its step.
    int awaited_values = 0;  // Lookups and ratings.
    // Its share of the step being planned.
    int claimed_keys = 0;
    int claimed_probes = 0;
  };

  // Where the results of a step in flight belong.
  struct Awaited {
    struct Value {
      Branch* branch;
      float* destination;
    };
    int64_t step = 0;
    bool ends_prefill = false;
    size_t first_draw = 0;
    size_t first_lookup = 0;
    size_t first_rating = 0;
    std::vector<Branch*> draws;
    std::vector<Value> lookups;
    std::vector<Value> ratings;
  };

  int prompt_size() const { return static_cast<int>(request_.prompt.size()); }
  int KeysWanted(const Branch& branch) const;
  bool HasRowsToPlan(const Branch& branch) const;
  Token TokenAt(const Branch& branch, int index) const;

  bool ClaimTrunk(StepLimits& room);
  bool ClaimBranch(Branch& branch, StepLimits& room);

  void Grow(std::vector<int32_t>& pages, int keys);
  // Appends the rows that are claimed. Probes that it leaves out stay claimed.
  void AppendRows(bool with_probes, Batch& batch);
  void AppendTrunk(Batch& batch);
  void AppendKeys(Branch& branch, Batch& batch);
  void AppendProbes(Branch& branch, int& scratch_entry, Batch& batch);
  void AppendDraw(Branch& branch, Batch& batch);
  void AppendLookup(Branch& branch, Token token, float& destination, Batch& batch);

  void AbsorbDraw(Branch& branch, const Drawn& drawn);

  Request request_;
  PagePool& pool_;
  bool share_context_;

  std::vector<int32_t> trunk_pages_;
  int trunk_keys_ = 0;
  int published_pages_ = 0;
  int cached_tokens_ = 0;
  bool started_ = false;
  bool prefilled_ = false;  // The trunk's last step has been collected.
  std::vector<Branch> branches_;
  std::vector<int32_t> scratch_pages_;  // The probes' keys, for the step being planned.
  std::deque<Awaited> awaited_;

  // Of the step being planned.
  int claimed_rows_ = 0;
  int claimed_trunk_keys_ = 0;
  int claimed_probe_rows_ = 0;

  Clock::time_point arrived_at_ = Clock::now(), started_at_, prefilled_at_, sampled_at_;
};

}  // namespace repartee
