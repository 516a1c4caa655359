#include <spdlog/spdlog.h>

#include <csignal>
#include <cstdlib>
#include <mutex>

#include "absl/cleanup/cleanup.h"
#include "reports.pb.h"
#include "src/base/status.h"
#include "tools/repartee/commands.h"
#include "tools/repartee/console.h"
#include "tools/repartee/loading.h"
#include "tools/repartee/signal_watcher.h"

namespace repartee {
namespace {

bool IsLoopback(std::string_view address) {
  return address.starts_with("127.") || address.starts_with("[::1]:");
}

absl::Status Announce(const Server& server, const v1::ModelInfo& info, bool json) {
  spdlog::info("Loaded {}", Printable(Summary(info)));
  if (info.discriminator() == v1::PROMPTED_UNCALIBRATED) spdlog::warn(kPromptedWarning);
  if (!IsLoopback(server.address())) {
    spdlog::warn("Anyone who can reach this address can call it: there are no keys and no TLS.");
  }
  spdlog::info("Serving on {}", server.address());
  if (!json) return absl::OkStatus();
  reports::Serve report;
  report.set_listen(server.address());
  *report.mutable_model() = info;
  return PrintJson(report);
}

}  // namespace

absl::Status ServeCommand(const Settings& settings) {
  const v1::Config& config = settings.config;
  if (!(config.drain_seconds() >= 0 && config.drain_seconds() <= 86400)) {
    return absl::InvalidArgumentError("drain_seconds must be from 0 to 86400");
  }
  spdlog::set_level(spdlog::level::info);
  ServerOptions options = ServerOptionsOf(config);
  options.listen = config.listen();

  std::mutex mutex;
  std::unique_ptr<Server> server;
  bool loading = true;
  std::stop_source draining;
  const SignalWatcher watcher({SIGTERM, SIGINT}, [&] {
    const std::lock_guard lock(mutex);
    if (loading) {
      // A load cannot be interrupted, and no call has been accepted.
      spdlog::info("Stopped while loading");
      std::_Exit(EXIT_SUCCESS);
    }
    if (!draining.request_stop()) server->Stop({});  // A second signal ends the grace.
  });

  ASSIGN_OR_RETURN(server, Server::Start(options));
  spdlog::info("Listening on {}; loading {}", server->address(), Printable(config.model()));
  ASSIGN_OR_RETURN(const ServedModel model, LoadServedModel(config));
  // On every path, calls end before the model does.
  const absl::Cleanup stop = [&] { server->Stop({}); };
  {
    const std::lock_guard lock(mutex);
    loading = false;
    server->Open(*model.dialog, model.info);
  }
  RETURN_IF_ERROR(Announce(*server, model.info, settings.json));

  const std::jthread warming = WarmUpInBackground(model);
  Engine& engine = model.runtime->engine();
  RETURN_IF_ERROR(engine.WaitForFailure(draining.get_token()));
  spdlog::info("Draining {} calls, for at most {} s", server->calls(), config.drain_seconds());
  server->Stop(std::chrono::duration<double>(config.drain_seconds()));
  spdlog::info("Stopped");
  return engine.health();
}

}  // namespace repartee
