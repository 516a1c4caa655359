#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "repartee/v1/dialog.pb.h"

namespace grpc {
class Channel;
}

namespace repartee {

// A plain-text channel to HOST:PORT. It connects on first use, and never through a proxy.
std::shared_ptr<grpc::Channel> ChannelTo(const std::string& address);

// Blocking calls to the Repartee service, for code that includes no gRPC header. Thread-safe.
class Client {
 public:
  explicit Client(std::shared_ptr<grpc::Channel> channel) : channel_(std::move(channel)) {}

  // `on_stage` runs on the calling thread, and may be empty. A stop request cancels the call.
  absl::StatusOr<v1::Reply> Respond(const v1::RespondRequest& request,
                                    const std::function<void(v1::Stage)>& on_stage = nullptr,
                                    const std::stop_token& stop = {}) const;
  absl::StatusOr<v1::ScoreReply> Score(const v1::ScoreRequest& request) const;
  absl::StatusOr<v1::ModelInfo> GetModelInfo() const;

 private:
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace repartee
