#include "src/server/call_pool.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace repartee {
namespace {

absl::Status Stopping() { return absl::UnavailableError("the server is stopping"); }

}  // namespace

CallPool::CallPool(int max_running, int max_queued) : capacity_(max_running + max_queued) {
  threads_.reserve(max_running);
  for (int i = 0; i < max_running; ++i) {
    threads_.emplace_back([this](const std::stop_token& quit) { Work(quit); });
  }
}

CallPool::~CallPool() { Abort(); }

void CallPool::Submit(std::shared_ptr<Call> call) {
  std::unique_lock lock(mutex_);
  if (closed_) {
    lock.unlock();
    call->finish(Stopping());
  } else if (queued_.size() + running_.size() >= capacity_) {
    lock.unlock();
    call->finish(absl::ResourceExhaustedError(absl::StrCat(
        "the queue is full, with ", capacity_, " calls running or waiting; try again later")));
  } else {
    queued_.push_back(std::move(call));
    lock.unlock();
    arrived_.notify_one();
  }
}

void CallPool::Cancel(const std::shared_ptr<Call>& call) {
  std::unique_lock lock(mutex_);
  const bool was_queued = queued_.remove(call) > 0;
  lock.unlock();
  if (was_queued) {
    left_.notify_all();
    call->finish(absl::CancelledError("cancelled while queued"));
  } else {
    call->stop.request_stop();
  }
}

void CallPool::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
}

void CallPool::Abort() {
  std::unique_lock lock(mutex_);
  closed_ = aborted_ = true;
  const Calls queued = std::exchange(queued_, {});
  const Calls running = running_;
  lock.unlock();
  left_.notify_all();
  for (const auto& call : queued) call->finish(Stopping());
  for (const auto& call : running) call->stop.request_stop();
}

bool CallPool::WaitUntilIdle(std::chrono::duration<double> limit) {
  std::unique_lock lock(mutex_);
  return left_.wait_for(lock, limit, [&] { return queued_.empty() && running_.empty(); });
}

int CallPool::size() const {
  const std::lock_guard lock(mutex_);
  return static_cast<int>(queued_.size() + running_.size());
}

void CallPool::Work(const std::stop_token& quit) {
  while (true) {
    std::unique_lock lock(mutex_);
    if (!arrived_.wait(lock, quit, [&] { return !queued_.empty(); })) return;
    const auto place = queued_.begin();
    const std::shared_ptr<Call> call = *place;
    running_.splice(running_.end(), queued_, place);
    lock.unlock();

    absl::Status status = call->work(call->stop.get_token());

    // The place is given up first, so that a client's next call never finds it still taken.
    lock.lock();
    running_.erase(place);
    if (aborted_ && absl::IsCancelled(status)) status = Stopping();
    lock.unlock();
    left_.notify_all();
    call->finish(status);
  }
}

}  // namespace repartee
