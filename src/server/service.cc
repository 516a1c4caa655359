#include "src/server/service.h"

#include <spdlog/spdlog.h>

#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "src/base/clock.h"
#include "src/base/status.h"
#include "src/server/reactors.h"

namespace repartee {
namespace {

absl::Status Loading() { return absl::UnavailableError("the model is still loading"); }

template <typename Request>
absl::StatusOr<Request> Parse(grpc::ByteBuffer bytes) {
  Request request;
  if (!grpc::SerializationTraits<Request>::Deserialize(&bytes, &request).ok()) {
    return absl::InvalidArgumentError(absl::StrCat("the request is not a ", request.GetTypeName(),
                                                   ", or a string in it is not valid UTF-8"));
  }
  return request;
}

grpc::ByteBuffer Serialize(const google::protobuf::Message& message) {
  const grpc::Slice slice(message.SerializeAsString());
  return {&slice, 1};
}

// The dialog layer's clock starts when a call leaves the pool's queue.
template <typename Reply>
Reply WithWait(Reply reply, float seconds) {
  v1::Timing& timing = *reply.mutable_timing();
  timing.set_queue_seconds(timing.queue_seconds() + seconds);
  timing.set_total_seconds(timing.total_seconds() + seconds);
  return reply;
}

// Runs `answer(dialog, request, call, seconds_queued)` on the pool, and ends the call with its
// status. Only the status code is logged, since an error's message may quote the request.
template <typename Request, typename Reactor, typename Answer>
Reactor* Start(std::string_view method, const Dialog* dialog, const grpc::ByteBuffer& bytes,
               Reactor* reactor, Answer answer) {
  const Clock::time_point arrival = Clock::now();
  CallPool::Call& call = reactor->call();
  call.finish = [=](const absl::Status& status) {
    spdlog::info("{} {} in {:.3f} s", method, absl::StatusCodeToString(status.code()),
                 SecondsSince(arrival));
    reactor->End(status);
  };
  call.work = [=](std::stop_token stop) -> absl::Status {
    const float waited = SecondsSince(arrival);
    ASSIGN_OR_RETURN(const Request request, Parse<Request>(bytes));
    return answer(*dialog, request, CallContext{.stop = std::move(stop)}, waited);
  };
  if (dialog == nullptr) {
    call.finish(Loading());
  } else {
    reactor->Submit();
  }
  return reactor;
}

}  // namespace

void Service::Open(const Dialog& dialog, v1::ModelInfo info) {
  info_ = std::move(info);
  dialog_ = &dialog;
}

grpc::ServerUnaryReactor* Service::Respond(grpc::CallbackServerContext* /*context*/,
                                           const grpc::ByteBuffer* request,
                                           grpc::ByteBuffer* reply) {
  auto* reactor = new UnaryReactor(pool_, *reply);
  return Start<v1::RespondRequest>(
      "Respond", dialog_, *request, reactor,
      [reactor](const Dialog& dialog, const auto& turn, const CallContext& call, float waited) {
        ASSIGN_OR_RETURN(v1::Reply answer, dialog.Respond(turn, call));
        reactor->Send(Serialize(WithWait(std::move(answer), waited)));
        return absl::OkStatus();
      });
}

grpc::ServerWriteReactor<grpc::ByteBuffer>* Service::RespondStream(
    grpc::CallbackServerContext* /*context*/, const grpc::ByteBuffer* request) {
  auto* reactor = new StreamReactor(pool_);
  return Start<v1::RespondRequest>(
      "RespondStream", dialog_, *request, reactor,
      [reactor](const Dialog& dialog, const auto& turn, CallContext call, float waited) {
        v1::RespondEvent event;
        call.on_stage = [&](v1::Stage stage) {
          event.set_stage(stage);
          reactor->Send(Serialize(event));
        };
        ASSIGN_OR_RETURN(v1::Reply answer, dialog.Respond(turn, call));
        *event.mutable_reply() = WithWait(std::move(answer), waited);
        reactor->Send(Serialize(event));
        return absl::OkStatus();
      });
}

grpc::ServerUnaryReactor* Service::Score(grpc::CallbackServerContext* /*context*/,
                                         const grpc::ByteBuffer* request, grpc::ByteBuffer* reply) {
  auto* reactor = new UnaryReactor(pool_, *reply);
  return Start<v1::ScoreRequest>(
      "Score", dialog_, *request, reactor,
      [reactor](const Dialog& dialog, const auto& given, const CallContext& call, float waited) {
        ASSIGN_OR_RETURN(v1::ScoreReply scores, dialog.Score(given, call));
        reactor->Send(Serialize(WithWait(std::move(scores), waited)));
        return absl::OkStatus();
      });
}

// It takes no place in the pool, so it answers even when the queue is full.
grpc::ServerUnaryReactor* Service::GetModelInfo(grpc::CallbackServerContext* context,
                                                const v1::ModelInfoRequest* /*request*/,
                                                v1::ModelInfo* info) {
  const bool open = dialog_ != nullptr;
  if (open) *info = info_;
  grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
  reactor->Finish(ToGrpc(open ? absl::OkStatus() : Loading()));
  return reactor;
}

}  // namespace repartee
