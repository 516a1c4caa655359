#include "src/base/thread_pool.h"

#include <gtest/gtest.h>

#include <chrono>
#include <latch>
#include <random>

namespace repartee {
namespace {

TEST(ThreadPoolTest, RunsEachIndexOnceAndEachWorkerAlone) {
  std::mt19937 random(1);
  for (const int threads : {0, 1, 2, 3, 9}) {
    ThreadPool pool(threads);
    ASSERT_EQ(pool.size(), std::max(threads, 1));
    std::vector<std::atomic<bool>> working(pool.size());
    for (int loop = 0; loop < 500; ++loop) {
      std::vector<int> calls(random() % 70);
      pool.ParallelFor(std::ssize(calls), [&](int64_t index, int worker) {
        EXPECT_FALSE(working.at(worker).exchange(true));
        ++calls.at(index);
        working[worker] = false;
      });
      ASSERT_EQ(calls, std::vector<int>(calls.size(), 1));
    }
  }
}

TEST(ThreadPoolTest, SleepingWorkersAllWakeUp) {
  ThreadPool pool(4);
  for (int loop = 0; loop < 3; ++loop) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    std::latch everyone(pool.size());
    std::vector<int> calls(pool.size());
    pool.ParallelFor(pool.size(), [&](int64_t, int worker) {
      ++calls[worker];
      everyone.arrive_and_wait();
    });
    EXPECT_EQ(calls, std::vector<int>(pool.size(), 1));
  }
}

}  // namespace
}  // namespace repartee
