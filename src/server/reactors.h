// The two shapes of call, on gRPC's callback API. A reactor hands its work to the pool, passes a
// cancellation or an expired deadline on to it, and deletes itself when gRPC is done with it.
#pragma once

#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/server_callback.h>

#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "src/server/call_pool.h"
#include "src/server/grpc_status.h"

namespace repartee {

template <typename GrpcReactor>
class PooledReactor : public GrpcReactor {
 public:
  // `pool` must outlive the call.
  explicit PooledReactor(CallPool& pool) : pool_(pool) {}

  CallPool::Call& call() { return *call_; }
  void Submit() { pool_.Submit(call_); }

  void OnCancel() final { pool_.Cancel(call_); }
  void OnDone() final { delete this; }

 private:
  CallPool& pool_;
  const std::shared_ptr<CallPool::Call> call_ = std::make_shared<CallPool::Call>();
};

class UnaryReactor final : public PooledReactor<grpc::ServerUnaryReactor> {
 public:
  UnaryReactor(CallPool& pool, grpc::ByteBuffer& reply) : PooledReactor(pool), reply_(reply) {}

  void Send(grpc::ByteBuffer message) { reply_.Swap(&message); }
  void End(const absl::Status& status) { Finish(ToGrpc(status)); }

 private:
  grpc::ByteBuffer& reply_;
};

// Send and End never wait for the client. What a slow reader has not taken stays here, and that is
// at most one turn's events.
class StreamReactor final : public PooledReactor<grpc::ServerWriteReactor<grpc::ByteBuffer>> {
 public:
  using PooledReactor::PooledReactor;

  void Send(grpc::ByteBuffer message) {
    std::unique_lock lock(mutex_);
    unsent_.emplace_back().Swap(&message);
    Advance(std::move(lock));
  }

  void End(const absl::Status& status) {
    std::unique_lock lock(mutex_);
    status_ = status;
    Advance(std::move(lock));
  }

  void OnWriteDone(bool ok) override {
    std::unique_lock lock(mutex_);
    unsent_.pop_front();
    writing_ = false;
    broken_ = !ok;
    Advance(std::move(lock));
  }

 private:
  // gRPC is called without the lock: it may run a reaction, even OnDone, before it returns.
  void Advance(std::unique_lock<std::mutex> lock) {
    if (writing_) return;
    if (!unsent_.empty() && !broken_) {
      writing_ = true;
      const grpc::ByteBuffer* next = &unsent_.front();
      lock.unlock();
      StartWrite(next);
    } else if (status_) {
      const grpc::Status status = broken_ ? grpc::Status::CANCELLED : ToGrpc(*status_);
      lock.unlock();
      Finish(status);
    }
  }

  std::mutex mutex_;
  std::deque<grpc::ByteBuffer> unsent_;  // While `writing_`, gRPC reads the first.
  bool writing_ = false;
  bool broken_ = false;
  std::optional<absl::Status> status_;
};

}  // namespace repartee
