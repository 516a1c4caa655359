#include "src/ranks/shared_steps.h"

#include <algorithm>
#include <array>
#include <span>

#include "src/base/status.h"

namespace repartee {
namespace {

enum class Command : int32_t { kSubmit, kCollect, kDismiss };

// A submitted batch follows its header, as its lists end to end.
struct Header {
  Command command = Command::kDismiss;
  std::array<int32_t, 7> list_sizes{};
};

template <typename SomeBatch, typename Visit>
void ForEachList(SomeBatch& batch, Visit visit) {
  auto& [rows, spans, pages, readouts, draws, lookups, attributes] = batch;
  int index = 0;
  [&](auto&... lists) { (visit(lists, index++), ...); }(rows, spans, pages, readouts, draws,
                                                        lookups, attributes);
}

absl::Status Share(Header& header, Communicator& ranks) {
  return ranks.Broadcast(std::as_writable_bytes(std::span(&header, 1)));
}

absl::Status Order(Command command, Communicator& ranks) {
  Header header{command};
  return Share(header, ranks);
}

absl::Status ReceiveBatch(const Header& header, Communicator& ranks, std::vector<std::byte>& bytes,
                          Batch& batch) {
  size_t size = 0;
  ForEachList(batch, [&](auto& list, int index) {
    list.resize(header.list_sizes[index]);
    size += std::span(list).size_bytes();
  });
  bytes.resize(size);
  RETURN_IF_ERROR(ranks.Broadcast(bytes));
  const std::byte* next = bytes.data();
  ForEachList(batch, [&](auto& list, int /*index*/) {
    const std::span<std::byte> target = std::as_writable_bytes(std::span(list));
    std::copy_n(next, target.size(), target.begin());
    next += target.size();
  });
  return absl::OkStatus();
}

}  // namespace

LeadingExecutor::~LeadingExecutor() {
  if (status_.ok()) Order(Command::kDismiss, ranks_).IgnoreError();
}

absl::Status LeadingExecutor::Announce(const Batch& batch) {
  Header header{Command::kSubmit};
  bytes_.clear();
  ForEachList(batch, [&](const auto& list, int index) {
    header.list_sizes[index] = static_cast<int32_t>(list.size());
    const std::span<const std::byte> source = std::as_bytes(std::span(list));
    bytes_.insert(bytes_.end(), source.begin(), source.end());
  });
  RETURN_IF_ERROR(Share(header, ranks_));
  return ranks_.Broadcast(bytes_);
}

absl::Status LeadingExecutor::Submit(const Batch& batch) {
  if (status_.ok()) status_ = Announce(batch);
  if (status_.ok()) status_ = local_.Submit(batch);
  return status_;
}

absl::StatusOr<StepResult> LeadingExecutor::Collect() {
  if (status_.ok()) status_ = Order(Command::kCollect, ranks_);
  RETURN_IF_ERROR(status_);
  absl::StatusOr<StepResult> result = local_.Collect();
  status_ = result.status();
  return result;
}

absl::Status FollowSteps(Executor& local, Communicator& ranks) {
  Header header;
  std::vector<std::byte> bytes;
  Batch batch;
  while (true) {
    RETURN_IF_ERROR(Share(header, ranks));
    switch (header.command) {
      case Command::kSubmit:
        RETURN_IF_ERROR(ReceiveBatch(header, ranks, bytes, batch));
        RETURN_IF_ERROR(local.Submit(batch));
        break;
      case Command::kCollect:
        RETURN_IF_ERROR(local.Collect().status());
        break;
      case Command::kDismiss:
        return absl::OkStatus();
    }
  }
}

}  // namespace repartee
