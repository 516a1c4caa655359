#include "src/jobs/call_queue.h"

#include <utility>

namespace repartee {
namespace {

constexpr size_t kMaxRows = 1024;
constexpr size_t kMaxBytes = 4 << 20;
// A call of this much text is long enough to hide what sharing saves, and leaves cache for others.
constexpr size_t kMaxResponseBytes = 8 << 10;

}  // namespace

bool CallQueue::full() const { return rows_ >= kMaxRows || bytes_ >= kMaxBytes; }

void CallQueue::Add(TurnRow row) {
  const std::string conversation = row.ConversationKey();
  Call*& call = newest_[conversation];
  if (call == nullptr || call->rows.size() == rows_per_call_ ||
      call->bytes + row.response.size() > kMaxResponseBytes) {
    call = &calls_.emplace_back(Call{conversation});
  }
  ++rows_;
  bytes_ += conversation.size() + row.response.size();
  call->bytes += row.response.size();
  call->rows.push_back(std::move(row));
}

std::vector<TurnRow> CallQueue::Take() {
  if (calls_.empty()) return {};
  Call& call = calls_.front();
  const auto newest = newest_.find(call.conversation);
  if (newest->second == &call) newest_.erase(newest);
  rows_ -= call.rows.size();
  bytes_ -= call.conversation.size() * call.rows.size() + call.bytes;
  std::vector<TurnRow> rows = std::move(call.rows);
  calls_.pop_front();
  return rows;
}

}  // namespace repartee
