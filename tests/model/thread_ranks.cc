#include "tests/model/thread_ranks.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace repartee {
namespace {

// Where the ranks meet. The last to arrive does the work for all, while the rest wait.
class Meeting {
 public:
  using Buffers = std::vector<std::span<std::byte>>;

  explicit Meeting(int size) : buffers_(size) {}
  int size() const { return buffers_.size(); }

  absl::Status Join(int rank, std::span<std::byte> buffer, void (*work)(const Buffers&)) {
    std::unique_lock lock(mutex_);
    const int64_t round = round_;
    buffers_[rank] = buffer;
    if (!ended_ && ++arrived_ == size()) {
      const auto same_size = [&](auto other) { return other.size() == buffer.size(); };
      if (!std::ranges::all_of(buffers_, same_size)) {
        return absl::InternalError("the ranks passed buffers of different sizes");
      }
      work(buffers_);
      arrived_ = 0;
      ++round_;
      changed_.notify_all();
    }
    changed_.wait(lock, [&] { return round_ != round || ended_; });
    return round_ != round ? absl::OkStatus() : absl::UnavailableError("a rank has ended");
  }

  void Leave(const absl::Status& status) {
    const std::scoped_lock lock(mutex_);
    first_failure_.Update(status);
    ended_ = true;
    changed_.notify_all();
  }

  absl::Status first_failure() const { return first_failure_; }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  Buffers buffers_;
  int arrived_ = 0;
  int64_t round_ = 0;
  bool ended_ = false;
  absl::Status first_failure_;
};

void CopyFirstToAll(const Meeting::Buffers& buffers) {
  for (size_t rank = 1; rank < buffers.size(); ++rank) {
    std::ranges::copy(buffers[0], buffers[rank].begin());
  }
}

void SumToAll(const Meeting::Buffers& buffers) {
  auto* sum = reinterpret_cast<float*>(buffers[0].data());
  for (size_t rank = 1; rank < buffers.size(); ++rank) {
    const auto* values = reinterpret_cast<const float*>(buffers[rank].data());
    for (size_t i = 0; i < buffers[0].size() / sizeof(float); ++i) sum[i] += values[i];
  }
  CopyFirstToAll(buffers);
}

class ThreadRank final : public Communicator {
 public:
  ThreadRank(Meeting& meeting, int rank) : meeting_(meeting), rank_(rank) {}

  int rank() const override { return rank_; }
  int size() const override { return meeting_.size(); }
  int local_rank() const override { return rank_; }
  absl::Status AllReduce(std::span<float> values) override {
    return meeting_.Join(rank_, std::as_writable_bytes(values), SumToAll);
  }
  absl::Status Broadcast(std::span<std::byte> bytes) override {
    return meeting_.Join(rank_, bytes, CopyFirstToAll);
  }

 private:
  Meeting& meeting_;
  int rank_;
};

}  // namespace

absl::Status RunOnThreadRanks(int count, const std::function<absl::Status(Communicator&)>& body) {
  Meeting meeting(count);
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int rank = 0; rank < count; ++rank) {
    threads.emplace_back([&, rank] {
      ThreadRank communicator(meeting, rank);
      meeting.Leave(body(communicator));
    });
  }
  for (std::thread& thread : threads) thread.join();
  return meeting.first_failure();
}

}  // namespace repartee
