// What ranks on one host do to each other's processes. Linux only.
#pragma once

#include <set>
#include <string>

#include "absl/status/status.h"

namespace repartee {

// A handle on a process. Unlike an id, it never comes to mean another.
class Process {
 public:
  explicit Process(int pid);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  bool HasExited() const;
  void Kill() const;

  // Names for the sockets that it has open, which are the same in every process.
  std::set<std::string> Sockets() const;
  // Makes its listening network sockets, other than `spared`, accept only this host's connections.
  // For another process, that needs the right to trace it.
  absl::Status ConfineToLoopback(const std::set<std::string>& spared) const;

 private:
  int pid_;
  int handle_;
};

}  // namespace repartee
