#include "src/ranks/process.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <map>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

namespace repartee {
namespace {

// From each socket's name to a descriptor of it.
std::map<std::string, int> SocketsOf(int pid) {
  std::map<std::string, int> sockets;
  std::error_code gone;
  for (const auto& entry :
       std::filesystem::directory_iterator(absl::StrCat("/proc/", pid, "/fd"), gone)) {
    const std::string name = std::filesystem::read_symlink(entry, gone);
    if (name.starts_with("socket:")) sockets[name] = std::stoi(entry.path().filename());
  }
  return sockets;
}

int Option(int socket, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  getsockopt(socket, SOL_SOCKET, name, &value, &size);
  return value;
}

}  // namespace

Process::Process(int pid) : pid_(pid), handle_(static_cast<int>(syscall(SYS_pidfd_open, pid, 0))) {}

Process::~Process() { close(handle_); }

bool Process::HasExited() const {
  pollfd exit{.fd = handle_, .events = POLLIN};
  return poll(&exit, 1, /*timeout=*/0) > 0;
}

void Process::Kill() const { syscall(SYS_pidfd_send_signal, handle_, SIGKILL, nullptr, 0); }

std::set<std::string> Process::Sockets() const {
  std::set<std::string> names;
  for (const auto& [name, descriptor] : SocketsOf(pid_)) names.insert(name);
  return names;
}

absl::Status Process::ConfineToLoopback(const std::set<std::string>& spared) const {
  for (const auto& [name, descriptor] : SocketsOf(pid_)) {
    if (spared.contains(name)) continue;
    const int socket = pid_ == getpid()
                           ? dup(descriptor)
                           : static_cast<int>(syscall(SYS_pidfd_getfd, handle_, descriptor, 0));
    if (socket < 0) return absl::ErrnoToStatus(errno, "pidfd_getfd");
    const absl::Cleanup closer = [socket] { close(socket); };
    if (Option(socket, SO_ACCEPTCONN) == 0 || Option(socket, SO_DOMAIN) == AF_UNIX) continue;
    if (setsockopt(socket, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof "lo") != 0) {
      return absl::ErrnoToStatus(errno, "SO_BINDTODEVICE");
    }
  }
  return absl::OkStatus();
}

}  // namespace repartee
