#include "src/ranks/watchdog.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "src/base/status.h"

namespace repartee {
namespace {

constexpr std::chrono::duration<double> kLongestTick{0.25};
constexpr int kFewestTicks = 10;

}  // namespace

Watchdog::Watchdog(RankGroup& group, Options options)
    : group_(group),
      options_(std::move(options)),
      tick_(std::min(options_.timeout / kFewestTicks, kLongestTick)),
      patience_(static_cast<int64_t>(options_.timeout / tick_)),
      silent_ticks_(group.size()) {
  for (int rank = 0; rank < group.size(); ++rank) {
    if ((rank == 0) != (group.rank() == 0)) peers_.push_back(rank);
  }
  thread_ = std::jthread([this](const std::stop_token& stop) { Run(stop); });
}

void Watchdog::Watch(Work work) {
  const std::lock_guard lock(mutex_);
  work_ = std::move(work);
  stalled_ticks_ = 0;
  if (!status_.ok() && work_.on_failure) work_.on_failure(status_);
}

absl::Status Watchdog::Fail(const absl::Status& cause) {
  const std::lock_guard lock(mutex_);
  FailLocked(cause);
  return status_;
}

void Watchdog::Run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!failed_.wait_for(lock, stop, tick_, [&] { return !status_.ok(); })) {
    if (stop.stop_requested()) return;
    CheckPeers();
    CheckWork();
  }
  failed_.wait_for(lock, stop, options_.grace, [] { return false; });
  if (!stop.stop_requested()) options_.give_up(status_);
}

void Watchdog::CheckPeers() {
  while (const std::optional<Note> note = group_.Receive()) {
    silent_ticks_[note->sender] = 0;
    if (note->status.ok()) continue;
    return FailLocked(Annotate(absl::StrCat("rank ", note->sender), note->status));
  }
  for (const int peer : peers_) {
    if (++silent_ticks_[peer] > patience_) {
      group_.Kill(peer);
      return FailLocked(absl::UnavailableError(absl::StrCat("rank ", peer, " has not answered for ",
                                                            options_.timeout.count(), " seconds")));
    }
    group_.Send(peer, absl::OkStatus());
  }
}

void Watchdog::CheckWork() {
  std::optional<int64_t> progress = work_.progress ? work_.progress() : std::nullopt;
  if (progress) *progress += group_.collectives();
  stalled_ticks_ = progress && progress == last_progress_ ? stalled_ticks_ + 1 : 0;
  last_progress_ = progress;
  // Later than for a silent rank, which would be the cause and can be named.
  if (stalled_ticks_ > patience_ + 2) {
    FailLocked(absl::UnavailableError(
        absl::StrCat("a step has made no progress for ", options_.timeout.count(), " seconds")));
  }
}

void Watchdog::FailLocked(const absl::Status& cause) {
  if (!status_.ok()) return;
  status_ = cause;
  // First, so that the work reports the cause and not the interruption.
  if (work_.on_failure) work_.on_failure(status_);
  for (const int peer : peers_) group_.Send(peer, status_);
  group_.Interrupt();
  failed_.notify_all();
}

Watchdog::Work WorkOf(Engine& engine) {
  const auto progress = [&engine]() -> std::optional<int64_t> {
    const EngineStatistics statistics = engine.statistics();
    if (statistics.steps_in_flight == 0) return std::nullopt;
    return statistics.steps;
  };
  return {progress, [&engine](const absl::Status& cause) { engine.Fail(cause); }};
}

}  // namespace repartee
