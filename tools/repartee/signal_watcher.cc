#include "tools/repartee/signal_watcher.h"

#include <semaphore.h>

#include <csignal>
#include <utility>

namespace repartee {
namespace {

// A handler and a semaphore rather than sigwait, whose blocked mask child processes would inherit.
sem_t arrivals;

}  // namespace

SignalWatcher::SignalWatcher(std::vector<int> signals, std::function<void()> action)
    : signals_(std::move(signals)) {
  sem_init(&arrivals, 0, 0);
  thread_ = std::jthread([action = std::move(action)](const std::stop_token& quit) {
    while (true) {
      if (sem_wait(&arrivals) != 0) continue;
      if (quit.stop_requested()) return;
      action();
    }
  });
  struct sigaction handling = {};
  handling.sa_handler = [](int) { sem_post(&arrivals); };
  handling.sa_flags = SA_RESTART;
  for (const int signal : signals_) sigaction(signal, &handling, nullptr);
}

SignalWatcher::~SignalWatcher() {
  for (const int signal : signals_) std::signal(signal, SIG_DFL);
  thread_.request_stop();
  sem_post(&arrivals);
}

}  // namespace repartee
