#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "repartee/v1/dialog.pb.h"

namespace grpc {
class Channel;
}

namespace repartee {

class Dialog;

// gRPC refuses a larger request with RESOURCE_EXHAUSTED.
inline constexpr int kMaxRequestBytes = 4 << 20;

struct ServerOptions {
  // HOST:PORT, where port 0 takes a free one. Unset, only InProcessChannel reaches the server.
  std::optional<std::string> listen;
  int max_running_calls = 16;
  int max_queued_calls = 64;
};

// The Repartee service with standard health and reflection. It starts before its model has loaded,
// so that a taken port shows at once and health probes get an answer. Thread-safe.
class Server {
 public:
  // Health is NOT_SERVING, and calls are UNAVAILABLE, until Open.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options);
  // Stops with no grace, unless it has stopped.
  virtual ~Server() = default;

  // Starts to answer. Call it once, before Stop. `dialog` must last until Stop has returned.
  virtual void Open(const Dialog& dialog, v1::ModelInfo info) = 0;

  // Turns health off and refuses new calls. Accepted calls get `grace` to finish, and then end as
  // UNAVAILABLE. Returns when no call is left. A second Stop can cut the first one's grace short.
  virtual void Stop(std::chrono::duration<double> grace) = 0;

  // HOST:PORT, with the port that was really taken. Empty without `listen`.
  virtual const std::string& address() const = 0;
  // Calls that are running or queued.
  virtual int calls() const = 0;
  // A channel to this server that uses no socket.
  virtual std::shared_ptr<grpc::Channel> InProcessChannel() = 0;
};

}  // namespace repartee
