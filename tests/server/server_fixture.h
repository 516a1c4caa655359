// A server on a loopback port, over a scripted model, and ways to call it.
#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <spdlog/spdlog.h>

#include <atomic>
#include <chrono>
#include <future>
#include <memory>
#include <string>
#include <thread>

#include "repartee/v1/service.grpc.pb.h"
#include "src/server/client.h"
#include "src/server/grpc_status.h"
#include "src/server/server.h"
#include "tests/dialog/scripted_dialog.h"
#include "tests/status_matchers.h"

namespace repartee {

using absl::StatusCode;
using std::chrono::milliseconds;

// The limit only turns a hang into a failure.
template <typename Condition>
bool Eventually(Condition holds) {
  for (int i = 0; i < 30000 && !holds(); ++i) std::this_thread::sleep_for(milliseconds(1));
  return holds();
}

inline v1::RespondRequest Saying(const std::string& text) {
  v1::RespondRequest request;
  request.add_context(text);
  request.mutable_options()->set_seed(7);
  return request;
}

struct ServerTest : testing::Test {
  ServerTest() { spdlog::set_level(spdlog::level::warn); }

  void Listen() {
    server = Server::Start(options).value();
    channel = ChannelTo(server->address());
    stub = v1::Repartee::NewStub(channel);
  }
  void Serve() {
    Listen();
    dialog = scripted.Create().value();
    server->Open(*dialog, dialog->Describe());
  }

  // From now on, each request to the model waits until `released` or its call's end.
  void HoldRequests() {
    script.before = [this](const Request&, const std::stop_token& stop) {
      ++held;
      Eventually([&] { return released || stop.stop_requested(); });
      return absl::OkStatus();
    };
  }

  absl::StatusOr<v1::Reply> Respond(const v1::RespondRequest& request,
                                    grpc::ClientContext& context) {
    v1::Reply reply;
    RETURN_IF_ERROR(FromGrpc(stub->Respond(&context, request, &reply)));
    return reply;
  }
  absl::StatusOr<v1::Reply> Respond(const v1::RespondRequest& request = Saying("Hi")) {
    grpc::ClientContext context;
    return Respond(request, context);
  }
  // Returns once the server has taken the call.
  std::future<absl::StatusOr<v1::Reply>> StartCall(std::stop_token stop = {}) {
    const int before = server->calls();
    auto call = std::async(std::launch::async, [this, stop = std::move(stop)] {
      return Client(channel).Respond(Saying("Hi"), nullptr, stop);
    });
    EXPECT_TRUE(Eventually([&] { return server->calls() > before; }));
    return call;
  }

  // A unary call in bytes, with no generated code between the test and the wire.
  absl::StatusOr<std::string> CallRaw(const std::string& method, const std::string& request) {
    const grpc::Slice sent(request);
    grpc::ByteBuffer in(&sent, 1), out;
    grpc::ClientContext context;
    grpc::CompletionQueue queue;
    grpc::Status status;
    const auto call = grpc::GenericStub(channel).PrepareUnaryCall(&context, method, in, &queue);
    call->StartCall();
    call->Finish(&out, &status, &status);
    void* tag = nullptr;
    bool ok = false;
    queue.Next(&tag, &ok);
    RETURN_IF_ERROR(FromGrpc(status));
    grpc::Slice received;
    RETURN_IF_ERROR(FromGrpc(out.DumpToSingleSlice(&received)));
    return std::string(received.begin(), received.end());
  }

  bool IsServing() {
    const std::string answer = CallRaw("/grpc.health.v1.Health/Check", "").value();
    EXPECT_THAT(answer, testing::AnyOf("\x08\x01", "\x08\x02"));  // SERVING, NOT_SERVING.
    return answer == "\x08\x01";
  }

  ScriptedDialog scripted;
  Script& script = scripted.generator.script;
  ServerOptions options{.listen = "127.0.0.1:0"};
  std::atomic<int> held = 0;
  std::atomic<bool> released = false;
  std::unique_ptr<Dialog> dialog;
  std::unique_ptr<Server> server;
  std::shared_ptr<grpc::Channel> channel;
  std::unique_ptr<v1::Repartee::Stub> stub;
};

}  // namespace repartee
