#include "src/engine/scheduler.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "src/base/status.h"
#include "src/engine/admission.h"

namespace repartee {
namespace {

// PendingToken reaches back one step and no further.
constexpr int kMaxStepsInFlight = 2;

void Clear(Batch& batch) {
  batch.rows.clear();
  batch.spans.clear();
  batch.pages.clear();
  batch.readouts.clear();
  batch.draws.clear();
  batch.lookups.clear();
  batch.attributes.clear();
}

}  // namespace

Scheduler::Scheduler(const ExecutorCapacity& capacity, const EngineOptions& options)
    : capacity_(capacity), options_(options), pool_(capacity.pages) {
  capacity_.steps_in_flight = std::min(capacity.steps_in_flight, kMaxStepsInFlight);
  if (options.window > 0) capacity_.window = std::min(capacity.window, options.window);
}

EngineStatistics Scheduler::statistics() const {
  return {.queued = static_cast<int>(queued_.size()),
          .running = static_cast<int>(running_.size()),
          .pages = pool_.size(),
          .pages_in_use = pool_.in_use(),
          .pages_cached = pool_.cached(),
          .steps_in_flight = steps_in_flight(),
          .steps = completed_steps_,
          .rows = rows_};
}

absl::StatusOr<Scheduler::Ticket> Scheduler::Submit(Request request, Callback done) {
  RETURN_IF_ERROR(CheckRequest(request, capacity_));
  const int pages = static_cast<int>(PeakPages(request, capacity_.step));
  const bool must_wait = !queued_.empty() || !HasRoomFor(pages);
  if (must_wait && std::ssize(queued_) >= options_.max_queued) {
    return absl::ResourceExhaustedError(absl::StrCat("the queue is full: ", running_.size(),
                                                     " requests are running and ", queued_.size(),
                                                     " are waiting"));
  }
  queued_.push_back({++last_ticket_, pages, std::move(done),
                     std::make_unique<Turn>(std::move(request), pool_, options_.share_context)});
  Admit();
  return last_ticket_;
}

void Scheduler::End(Ticket ticket, const absl::Status& status) {
  for (std::list<Entry>* entries : {&queued_, &running_}) {
    entries->remove_if([&](const Entry& entry) {
      if (entry.ticket == ticket) entry.done(status);
      return entry.ticket == ticket;
    });
  }
  Admit();
}

void Scheduler::EndAll(const absl::Status& status) {
  for (std::list<Entry>* entries : {&queued_, &running_}) {
    for (const Entry& entry : *entries) entry.done(status);
    entries->clear();
  }
}

bool Scheduler::HasRoomFor(int pages) const {
  int unreserved = pool_.size();
  for (const Entry& entry : running_) unreserved -= entry.pages;
  return pages <= unreserved && std::ssize(running_) < options_.max_running;
}

void Scheduler::Admit() {
  while (!queued_.empty() && HasRoomFor(queued_.front().pages)) {
    running_.splice(running_.end(), queued_, queued_.begin());
  }
}

bool Scheduler::Plan(Batch& batch) {
  if (steps_in_flight() == capacity_.steps_in_flight) return false;
  StepLimits room = capacity_.step;
  for (Entry& entry : running_) entry.turn->ClaimSampling(room);
  // No turn overtakes one that is short of room, or a stream of small ones could starve it.
  for (Entry& entry : running_) {
    if (!entry.turn->ClaimRest(room)) break;
  }
  if (room.rows == capacity_.step.rows) return false;

  Clear(batch);
  for (Entry& entry : running_) entry.turn->Append(planned_steps_, batch);
  for (Entry& entry : running_) entry.turn->AppendAttributes(batch);
  for (Entry& entry : running_) entry.turn->SettlePages();
  ++planned_steps_;
  rows_ += std::ssize(batch.rows);
  return true;
}

void Scheduler::Complete(const StepResult& result) {
  running_.remove_if([&](const Entry& entry) {
    entry.turn->Absorb(completed_steps_, result);
    if (!entry.turn->finished()) return false;
    entry.done(entry.turn->TakeResponse());
    return true;
  });
  ++completed_steps_;
  Admit();
}

}  // namespace repartee
