#include "src/base/quotas.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <string>

namespace repartee {
namespace {

class QuotasTest : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void Write(const std::string& path, const std::string& text) {
    std::filesystem::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text << "\n";
  }

  const std::filesystem::path root_ = testing::TempDir() + "quota" + std::to_string(getpid());
};

TEST_F(QuotasTest, Version2) {
  Write("proc/self/cgroup", "0::/");
  Write("sys/fs/cgroup/cpu.max", "250000 100000");
  EXPECT_EQ(AvailableThreads(64, root_), 2);
  EXPECT_EQ(AvailableThreads(1, root_), 1);
  Write("sys/fs/cgroup/cpu.max", "50000 100000");
  EXPECT_EQ(AvailableThreads(64, root_), 1);
  Write("sys/fs/cgroup/cpu.max", "max 100000");
  EXPECT_EQ(AvailableThreads(3, root_), 3);
}

TEST_F(QuotasTest, Version1InAContainerThatSeesTheHostsPath) {
  Write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n0::/");
  Write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  Write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "250000");
  EXPECT_EQ(AvailableThreads(64, root_), 2);
  Write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000");
  EXPECT_EQ(AvailableThreads(64, root_), 1);
  Write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(AvailableThreads(3, root_), 3);
}

TEST_F(QuotasTest, TheTightestAncestorBinds) {
  Write("proc/self/cgroup", "0::/pods/pod:1/server");
  Write("sys/fs/cgroup/pods/cpu.max", "max 100000");
  Write("sys/fs/cgroup/pods/pod:1/cpu.max", "400000 100000");
  Write("sys/fs/cgroup/pods/pod:1/server/cpu.max", "800000 100000");
  Write("sys/fs/cgroup/pods/unrelated/cpu.max", "100000 100000");
  EXPECT_EQ(AvailableThreads(64, root_), 4);
}

TEST_F(QuotasTest, MemoryIsTheLeastOfTheHostsAndEveryGroups) {
  Write("proc/self/cgroup", "0::/pod/server");
  Write("sys/fs/cgroup/pod/server/memory.max", "max");
  EXPECT_EQ(MemoryLimit(8000, root_), 8000);
  Write("sys/fs/cgroup/pod/memory.max", "3000");
  EXPECT_EQ(MemoryLimit(8000, root_), 3000);

  Write("proc/self/cgroup", "7:memory:/docker/abc");
  Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  EXPECT_EQ(MemoryLimit(8000, root_), 8000);
  Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "2000");
  EXPECT_EQ(MemoryLimit(8000, root_), 2000);
}

TEST_F(QuotasTest, WithoutControlGroupsTheMaskDecides) {
  EXPECT_EQ(AvailableThreads(64, root_), 64);
  EXPECT_GE(AvailableThreads(), 1);
}

}  // namespace
}  // namespace repartee
