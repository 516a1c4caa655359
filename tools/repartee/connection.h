#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "src/server/client.h"
#include "tools/repartee/loading.h"

namespace repartee {

// A client command's way to the service, which has answered at least once.
struct Connection {
  // Both are set when the server runs in this process.
  std::optional<ServedModel> model;
  std::unique_ptr<Server> server;

  std::unique_ptr<Client> client;
  v1::ModelInfo info;
};

// Connects to `address`, or with none loads `config` and serves it here, with no port.
absl::StatusOr<Connection> Connect(const std::optional<std::string>& address,
                                   const v1::Config& config);

}  // namespace repartee
