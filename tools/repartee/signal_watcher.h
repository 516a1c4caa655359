#pragma once

#include <functional>
#include <thread>
#include <vector>

namespace repartee {

// While it lives, each of `signals` calls `action` on the watcher's own thread, where any code may
// run. A process can have one at a time.
class SignalWatcher {
 public:
  SignalWatcher(std::vector<int> signals, std::function<void()> action);
  ~SignalWatcher();

 private:
  std::vector<int> signals_;
  std::jthread thread_;
};

}  // namespace repartee
