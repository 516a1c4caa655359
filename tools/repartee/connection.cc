#include "tools/repartee/connection.h"

#include <utility>

#include "src/base/status.h"

namespace repartee {

absl::StatusOr<Connection> Connect(const std::optional<std::string>& address,
                                   const v1::Config& config) {
  Connection connection;
  if (!address) {
    ASSIGN_OR_RETURN(connection.server, Server::Start(ServerOptionsOf(config)));
    ASSIGN_OR_RETURN(ServedModel loaded, LoadServedModel(config));
    const ServedModel& model = connection.model.emplace(std::move(loaded));
    connection.server->Open(*model.dialog, model.info);
  }
  connection.client = std::make_unique<Client>(address ? ChannelTo(*address)
                                                       : connection.server->InProcessChannel());
  absl::StatusOr<v1::ModelInfo> info = connection.client->GetModelInfo();
  if (!info.ok())
    return Annotate("no service at " + address.value_or("this process"), info.status());
  connection.info = *std::move(info);
  return connection;
}

}  // namespace repartee
