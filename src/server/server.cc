#include "src/server/server.h"

#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "src/base/status.h"
#include "src/server/call_pool.h"
#include "src/server/client.h"
#include "src/server/service.h"

namespace repartee {
namespace {

// How long finished replies get to reach slow readers before idle streams are cut.
constexpr std::chrono::milliseconds kFlushTime(500);
constexpr std::chrono::milliseconds kWakePeriod(500);

absl::Status CheckRange(const char* field, int value, int lowest, int highest) {
  if (value >= lowest && value <= highest) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(field, " must be from ", lowest, " to ", highest, ", not ", value));
}

struct Endpoint {
  std::string host;
  int port = 0;

  std::string ToString() const { return absl::StrCat(host, ":", port); }
};

// gRPC would take a bare host to mean port 443, and wrap a port past 65535.
absl::StatusOr<Endpoint> ParseEndpoint(const std::string& address) {
  const size_t colon = address.rfind(':');
  int port = 0;
  if (colon == std::string::npos || colon == 0 ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port)) {
    return absl::InvalidArgumentError(
        absl::StrCat("listen must be HOST:PORT, such as 127.0.0.1:50051, not \"", address, "\""));
  }
  RETURN_IF_ERROR(CheckRange("the port of listen", port, 0, 65535));
  const std::string host = address.substr(0, colon);
  // gRPC is content to bind ::1 alone when another program has the port on 127.0.0.1.
  return Endpoint{host == "localhost" ? "127.0.0.1" : host, port};
}

// Each of gRPC's callback threads sleeps for 100 ms after a second with no event, and a call or a
// cancellation that arrives meanwhile waits for it. A trivial call twice a second keeps one awake.
void KeepAwake(const std::stop_token& stop, const Client& client) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any timer;
  while (!timer.wait_for(lock, stop, kWakePeriod, [&] { return stop.stop_requested(); })) {
    client.GetModelInfo().IgnoreError();
  }
}

class GrpcServer final : public Server {
 public:
  explicit GrpcServer(const ServerOptions& options)
      : pool_(options.max_running_calls, options.max_queued_calls), service_(pool_) {}
  ~GrpcServer() override {
    if (server_ != nullptr) Stop({});
  }

  absl::Status Build(const std::optional<std::string>& listen) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    builder.RegisterService(&service_);
    builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
    // By default gRPC shares a taken port with its owner, and each then gets half the calls.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    Endpoint endpoint;
    if (listen) {
      ASSIGN_OR_RETURN(endpoint, ParseEndpoint(*listen));
      builder.AddListeningPort(endpoint.ToString(), grpc::InsecureServerCredentials(),
                               &endpoint.port);
    }

    gpr_set_log_function([](gpr_log_func_args*) {});  // A failed bind logs a screenful.
    server_ = builder.BuildAndStart();
    gpr_set_log_function(nullptr);
    if (server_ == nullptr) {
      return absl::UnavailableError(
          absl::StrCat("cannot listen on ", listen.value_or(""),
                       ": the port is in use or privileged, or the host is not this machine"));
    }
    SetHealth(false);
    waker_ = std::jthread(KeepAwake, Client(InProcessChannel()));
    if (listen) address_ = endpoint.ToString();
    return absl::OkStatus();
  }

  void Open(const Dialog& dialog, v1::ModelInfo info) override {
    service_.Open(dialog, std::move(info));
    SetHealth(true);
  }

  void Stop(std::chrono::duration<double> grace) override {
    pool_.Close();
    SetHealth(false);
    if (!pool_.WaitUntilIdle(grace)) pool_.Abort();
    std::call_once(shut_down_, [&] {
      waker_ = {};
      // This waits for every reactor, and so for all the work that they started.
      server_->Shutdown(std::chrono::system_clock::now() + kFlushTime);
    });
  }

  const std::string& address() const override { return address_; }
  int calls() const override { return pool_.size(); }
  std::shared_ptr<grpc::Channel> InProcessChannel() override {
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(-1);
    return server_->InProcessChannel(arguments);
  }

 private:
  // Probes ask either for the whole server, by the empty name, or for the service.
  void SetHealth(bool serving) {
    for (const char* name : {"", v1::Repartee::service_full_name()}) {
      server_->GetHealthCheckService()->SetServingStatus(name, serving);
    }
  }

  CallPool pool_;
  Service service_;
  std::unique_ptr<grpc::Server> server_;
  std::string address_;
  std::jthread waker_;
  std::once_flag shut_down_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options) {
  RETURN_IF_ERROR(CheckRange("max_running_calls", options.max_running_calls, 1, 1024));
  RETURN_IF_ERROR(CheckRange("max_queued_calls", options.max_queued_calls, 0, 65536));
  auto server = std::make_unique<GrpcServer>(options);
  RETURN_IF_ERROR(server->Build(options.listen));
  return server;
}

}  // namespace repartee
