#include "src/base/cpu_quota.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace repartee {
namespace {

// Lowers `threads` to the quota of one group. No quota is "max" in version 2 and -1 in version 1.
int ApplyQuota(int threads, const std::filesystem::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream version2(group / "cpu.max"); version2) {
    version2 >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return threads;
  return static_cast<int>(std::min<int64_t>(threads, quota / period));
}

}  // namespace

int AvailableThreads() {
  cpu_set_t mask;
  const int cores = sched_getaffinity(0, sizeof(mask), &mask) == 0
                        ? CPU_COUNT(&mask)
                        : static_cast<int>(std::thread::hardware_concurrency());
  return AvailableThreads(cores, "/");
}

int AvailableThreads(int cores, const std::filesystem::path& root) {
  int threads = cores;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // Each line is "number:controllers:path", and version 2 names no controllers.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const bool version1 = !fields[1].empty();
    if (version1 && !absl::StrContains("," + fields[1] + ",", ",cpu,")) continue;

    // Every ancestor's quota binds too. A container may see its own group as the top folder.
    std::filesystem::path group = root / "sys/fs/cgroup" / (version1 ? "cpu" : "");
    threads = ApplyQuota(threads, group);
    for (const auto& name : std::filesystem::path(fields[2]).relative_path()) {
      group /= name;
      threads = ApplyQuota(threads, group);
    }
  }
  return std::max(threads, 1);
}

}  // namespace repartee
