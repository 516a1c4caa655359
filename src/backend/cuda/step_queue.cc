#include "src/backend/cuda/step_queue.h"

#include <algorithm>
#include <bit>

#include "src/base/status.h"

namespace repartee::cuda {
namespace {

constexpr uint64_t kUsualDescriptionBytes = 256 << 10;

// Calls `visit(list, pointer)` for each list of a step and the field that points to it.
template <typename Visit>
void ForEachList(const Batch& batch, const AttentionPlan& plan, Step& step, Visit visit) {
  visit(batch.rows, step.rows);
  visit(batch.readouts, step.readouts);
  visit(batch.draws, step.draws);
  visit(batch.lookups, step.lookups);
  visit(batch.attributes, step.attributes);
  visit(batch.pages, step.pages);
  visit(plan.tasks[kShortTask], step.tasks[kShortTask]);
  visit(plan.tasks[kTallTask], step.tasks[kTallTask]);
  visit(plan.targets, step.targets);
  visit(plan.first_partials, step.first_partials);
}

int32_t CountOf(const auto& list) { return static_cast<int32_t>(list.size()); }

absl::Status QueueCopy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                       cudaStream_t stream) {
  if (bytes == 0) return absl::OkStatus();
  return Check(cudaMemcpyAsync(to, from, bytes, kind, stream), "copying a step");
}

}  // namespace

absl::Status StepQueue::Init(const StepLimits& limits, cudaStream_t stream) {
  stream_ = stream;
  RETURN_IF_ERROR(ReserveZeroed(drawn_, limits.draws * sizeof(Drawn), stream));
  RETURN_IF_ERROR(ReserveZeroed(lookups_, (limits.lookups + limits.rows) * sizeof(float), stream));
  for (InFlight& step : in_flight_) {
    RETURN_IF_ERROR(step.drawn.Reserve(drawn_.size()).status());
    RETURN_IF_ERROR(step.lookups.Reserve(lookups_.size()).status());
    ASSIGN_OR_RETURN(step.done, NewEvent());
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> StepQueue::Begin(const Batch& batch, const AttentionPlan& plan) {
  if (submitted_ - collected_ == kDepth) {
    return absl::FailedPreconditionError("too many steps are in flight");
  }
  InFlight& host = in_flight_[submitted_ % kDepth];
  host.draw_count = batch.draws.size();
  host.lookup_count = batch.lookups.size();
  host.rating_count = batch.attributes.size();
  Step step = {.row_count = CountOf(batch.rows),
               .readout_count = CountOf(batch.readouts),
               .draw_count = CountOf(batch.draws),
               .lookup_count = CountOf(batch.lookups),
               .attribute_count = CountOf(batch.attributes),
               .task_counts = {CountOf(plan.tasks[kShortTask]), CountOf(plan.tasks[kTallTask])}};

  uint64_t bytes = sizeof(Step);
  ForEachList(batch, plan, step, [&]<typename T>(const std::vector<T>& list, const T*& /*field*/) {
    bytes += list.size() * sizeof(T);
  });
  const uint64_t room = std::bit_ceil(std::max(bytes, kUsualDescriptionBytes));
  RETURN_IF_ERROR(host.description.Reserve(room).status());
  ASSIGN_OR_RETURN(const bool moved, description_.Reserve(room));

  size_t offset = sizeof(Step);
  ForEachList(batch, plan, step, [&]<typename T>(const std::vector<T>& list, const T*& field) {
    std::copy(list.begin(), list.end(), reinterpret_cast<T*>(host.description.as<char>() + offset));
    field = reinterpret_cast<const T*>(description_.as<char>() + offset);
    offset += list.size() * sizeof(T);
  });
  *host.description.as<Step>() = step;
  RETURN_IF_ERROR(QueueCopy(description_.as<void>(), host.description.as<void>(), bytes,
                            cudaMemcpyHostToDevice, stream_));
  return moved;
}

absl::Status StepQueue::End() {
  InFlight& host = in_flight_[submitted_++ % kDepth];
  RETURN_IF_ERROR(QueueCopy(host.drawn.as<void>(), drawn(), host.draw_count * sizeof(Drawn),
                            cudaMemcpyDeviceToHost, stream_));
  RETURN_IF_ERROR(QueueCopy(host.lookups.as<void>(), lookups(),
                            (host.lookup_count + host.rating_count) * sizeof(float),
                            cudaMemcpyDeviceToHost, stream_));
  return Check(cudaEventRecord(host.done.get(), stream_), "ending a step");
}

absl::StatusOr<StepResult> StepQueue::Collect() {
  if (collected_ == submitted_) return absl::FailedPreconditionError("no step is in flight");
  const InFlight& host = in_flight_[collected_++ % kDepth];
  RETURN_IF_ERROR(Check(cudaEventSynchronize(host.done.get()), "running a step"));
  StepResult result;
  result.draws.assign(host.drawn.as<Drawn>(), host.drawn.as<Drawn>() + host.draw_count);
  float* ratings = host.lookups.as<float>() + host.lookup_count;
  result.lookups.assign(host.lookups.as<float>(), ratings);
  result.ratings.assign(ratings, ratings + host.rating_count);
  return result;
}

}  // namespace repartee::cuda
