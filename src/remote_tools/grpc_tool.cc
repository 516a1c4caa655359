#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include "repartee/v1/tool.grpc.pb.h"
#include "src/base/status.h"
#include "src/remote_tools/remote_tool.h"
#include "src/server/grpc_status.h"

namespace repartee {
namespace {

std::shared_ptr<grpc::Channel> ChannelToTool(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);  // A proxy would see the queries.
  arguments.SetMaxReceiveMessageSize(RemoteTool::kMaxReplyBytes);
  // A tool that comes back would otherwise be ignored for up to two minutes.
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

class ServiceClient final : public RemoteTool {
 public:
  ServiceClient(std::string name, const std::string& address, Timeout timeout)
      : RemoteTool(std::move(name), timeout), channel_(ChannelToTool(address)) {}

 private:
  absl::StatusOr<std::vector<ToolResult>> Fetch(const std::string& query, Timeout timeout,
                                                const std::stop_token& stop) const override {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + timeout);
    const std::stop_callback cancel(stop, [&] { context.TryCancel(); });
    v1::QueryRequest request;
    request.set_query(query);
    v1::QueryReply reply;
    RETURN_IF_ERROR(FromGrpc(v1::ToolService::Stub(channel_).Query(&context, request, &reply)));
    std::vector<ToolResult> results;
    for (const v1::QueryResult& result : reply.results()) {
      results.push_back({.text = result.text(), .title = result.title(), .url = result.url()});
    }
    return results;
  }

  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace

std::shared_ptr<const Tool> GrpcTool(std::string name, const std::string& address,
                                     RemoteTool::Timeout timeout) {
  return std::make_shared<ServiceClient>(std::move(name), address, timeout);
}

}  // namespace repartee
