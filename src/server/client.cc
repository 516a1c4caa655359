#include "src/server/client.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <chrono>
#include <utility>

#include "repartee/v1/service.grpc.pb.h"
#include "src/base/status.h"
#include "src/server/grpc_status.h"

namespace repartee {

std::shared_ptr<grpc::Channel> ChannelTo(const std::string& address) {
  grpc::ChannelArguments arguments;
  // With http_proxy set, gRPC would send even a loopback conversation there, unencrypted.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetMaxReceiveMessageSize(-1);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

absl::StatusOr<v1::Reply> Client::Respond(const v1::RespondRequest& request,
                                          const std::function<void(v1::Stage)>& on_stage,
                                          const std::stop_token& stop) const {
  grpc::ClientContext context;
  const std::stop_callback cancel(stop, [&] { context.TryCancel(); });
  v1::Repartee::Stub stub(channel_);
  const auto events = stub.RespondStream(&context, request);
  v1::Reply reply;
  for (v1::RespondEvent event; events->Read(&event);) {
    if (event.has_reply()) reply = std::move(*event.mutable_reply());
    if (event.has_stage() && on_stage) on_stage(event.stage());
  }
  RETURN_IF_ERROR(FromGrpc(events->Finish()));
  return reply;
}

absl::StatusOr<v1::ScoreReply> Client::Score(const v1::ScoreRequest& request) const {
  grpc::ClientContext context;
  v1::ScoreReply reply;
  RETURN_IF_ERROR(FromGrpc(v1::Repartee::Stub(channel_).Score(&context, request, &reply)));
  return reply;
}

absl::StatusOr<v1::ModelInfo> Client::GetModelInfo() const {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(20));
  v1::ModelInfo info;
  RETURN_IF_ERROR(FromGrpc(v1::Repartee::Stub(channel_).GetModelInfo(&context, {}, &info)));
  return info;
}

}  // namespace repartee
