#include "src/engine/engine.h"

#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "src/base/status.h"
#include "src/engine/scheduler.h"

namespace repartee {

Engine::Engine(Executor& executor, const EngineOptions& options)
    : executor_(executor),
      scheduler_(std::make_unique<Scheduler>(executor.capacity(), options)),
      thread_([this](const std::stop_token& stop) {
        if (const absl::Status status = RunSteps(stop); !status.ok()) Fail(status);
      }) {}

Engine::~Engine() = default;

int Engine::window() const { return scheduler_->window(); }

absl::StatusOr<Response> Engine::Generate(const Request& request, std::stop_token stop) {
  const auto cancelled = [] { return absl::CancelledError("the request was cancelled"); };
  if (stop.stop_requested()) return cancelled();
  Request copy = request;
  std::optional<absl::StatusOr<Response>> outcome;
  std::condition_variable_any ended;
  const auto on_end = [&](absl::StatusOr<Response> response) {
    outcome = std::move(response);
    ended.notify_one();
  };

  std::unique_lock lock(mutex_);
  RETURN_IF_ERROR(health_);
  ASSIGN_OR_RETURN(const Scheduler::Ticket ticket, scheduler_->Submit(std::move(copy), on_end));
  work_arrived_.notify_one();
  if (!ended.wait(lock, stop, [&] { return outcome.has_value(); })) {
    scheduler_->End(ticket, cancelled());
    return cancelled();
  }
  return std::move(outcome).value_or(cancelled());
}

EngineStatistics Engine::statistics() const {
  const std::lock_guard lock(mutex_);
  return scheduler_->statistics();
}

absl::Status Engine::health() const {
  const std::lock_guard lock(mutex_);
  return health_;
}

absl::Status Engine::WaitForFailure(std::stop_token stop) const {
  std::unique_lock lock(mutex_);
  failed_.wait(lock, std::move(stop), [&] { return !health_.ok(); });
  return health_;
}

void Engine::Fail(const absl::Status& cause) {
  const std::lock_guard lock(mutex_);
  if (!health_.ok()) return;
  health_ = absl::UnavailableError(absl::StrCat("the model has stopped: ", cause.message()));
  scheduler_->EndAll(health_);
  failed_.notify_all();
}

absl::Status Engine::RunSteps(const std::stop_token& stop) {
  Batch batch;
  std::unique_lock lock(mutex_);
  while (true) {
    bool planned = false;
    const auto has_work = [&] {
      planned = scheduler_->Plan(batch);
      return planned || scheduler_->steps_in_flight() > 0;
    };
    if (!work_arrived_.wait(lock, stop, has_work)) return absl::OkStatus();
    lock.unlock();
    if (planned) {
      RETURN_IF_ERROR(executor_.Submit(batch));
      lock.lock();
    } else {
      ASSIGN_OR_RETURN(const StepResult result, executor_.Collect());
      lock.lock();
      scheduler_->Complete(result);
    }
  }
}

}  // namespace repartee
