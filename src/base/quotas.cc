#include "src/base/quotas.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace repartee {
namespace {

// The folders of this process's group and of its ancestors, whose limits bind too. A container may
// see its own group as the top folder.
std::vector<std::filesystem::path> GroupsOf(const std::string& controller,
                                            const std::filesystem::path& root) {
  std::vector<std::filesystem::path> groups;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // Each line is "number:controllers:path", and version 2 names no controllers.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const bool version1 = !fields[1].empty();
    if (version1 && !absl::StrContains("," + fields[1] + ",", "," + controller + ",")) continue;
    groups.push_back(root / "sys/fs/cgroup" / (version1 ? controller : ""));
    for (const auto& name : std::filesystem::path(fields[2]).relative_path()) {
      groups.push_back(groups.back() / name);
    }
  }
  return groups;
}

}  // namespace

int AvailableThreads() {
  cpu_set_t mask;
  const int cores = sched_getaffinity(0, sizeof(mask), &mask) == 0
                        ? CPU_COUNT(&mask)
                        : static_cast<int>(std::thread::hardware_concurrency());
  return AvailableThreads(cores, "/");
}

int64_t MemoryLimit() { return MemoryLimit(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), "/"); }

int AvailableThreads(int cores, const std::filesystem::path& root) {
  int64_t threads = cores;
  for (const std::filesystem::path& group : GroupsOf("cpu", root)) {
    int64_t quota = 0;  // No quota is "max" in version 2 and -1 in version 1.
    int64_t period = 0;
    if (std::ifstream version2(group / "cpu.max"); version2) {
      version2 >> quota >> period;
    } else {
      std::ifstream(group / "cpu.cfs_quota_us") >> quota;
      std::ifstream(group / "cpu.cfs_period_us") >> period;
    }
    if (quota > 0 && period > 0) threads = std::min(threads, quota / period);
  }
  return std::max(static_cast<int>(threads), 1);
}

int64_t MemoryLimit(int64_t bytes, const std::filesystem::path& root) {
  for (const std::filesystem::path& group : GroupsOf("memory", root)) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
      if (int64_t limit = 0; std::ifstream(group / file) >> limit) bytes = std::min(bytes, limit);
    }
  }
  return bytes;
}

}  // namespace repartee
