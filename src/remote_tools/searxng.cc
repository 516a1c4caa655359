#include <httplib.h>
#include <re2/re2.h>

#include <csignal>
#include <future>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "src/base/clock.h"
#include "src/base/status.h"
#include "src/remote_tools/remote_tool.h"
#include "src/text/utf8.h"

namespace repartee {
namespace {

using Json = nlohmann::json;

// A word that starts with one of these marks would choose SearXNG's engines, language or timeout,
// or have it redirect.
std::string WithoutCommands(std::string query) {
  static const LazyRE2 kMarks = {R"((^|[^\pL\pN])[!:<]+)"};
  RE2::GlobalReplace(&query, *kMarks, R"(\1)");
  return query;
}

absl::StatusOr<std::string> Download(httplib::Client& client, const std::string& target) {
  // Writing to a closed socket must not end the process. This thread takes the signal with it.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  int status = 200;
  std::string body;
  const httplib::Result result = client.Get(
      target, [&](const httplib::Response& head) { return (status = head.status) == 200; },
      [&](const char* bytes, size_t size) {
        return body.append(bytes, size).size() <= RemoteTool::kMaxReplyBytes;
      });
  if (status != 200) {
    return absl::UnavailableError(
        absl::StrCat("SearXNG answered with HTTP status ", status,
                     status == 403 ? "; add json to search.formats in its settings.yml" : ""));
  }
  if (body.size() > RemoteTool::kMaxReplyBytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("SearXNG's reply is over ", RemoteTool::kMaxReplyBytes, " bytes long"));
  }
  if (result) return body;
  return absl::UnavailableError("cannot query SearXNG: " + httplib::to_string(result.error()));
}

// The client's own timeouts are for each read, which a slow reply can keep renewing.
absl::StatusOr<std::string> DownloadWithin(RemoteTool::Timeout timeout, const std::string& origin,
                                           const std::string& target, const std::stop_token& stop) {
  const Clock::time_point deadline = Clock::now() + timeout;
  httplib::Client client(origin);
  client.set_url_encode(false);
  client.set_connection_timeout(timeout);
  client.set_read_timeout(timeout);
  client.set_write_timeout(timeout);
  auto download = std::async(std::launch::async, [&] { return Download(client, target); });
  while (download.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
    if (stop.stop_requested() || Clock::now() >= deadline) client.stop();
  }
  if (stop.stop_requested()) return absl::CancelledError("the call was cancelled");
  if (Clock::now() >= deadline) return absl::DeadlineExceededError("SearXNG took too long");
  return download.get();
}

std::string StringIn(const Json& object, const char* key) {
  const auto value = object.find(key);
  return value != object.end() && value->is_string() ? value->get<std::string>() : "";
}

absl::StatusOr<std::vector<ToolResult>> ResultsIn(const std::string& body) {
  const Json reply = Json::parse(RepairUtf8(body), nullptr, /*allow_exceptions=*/false);
  const auto list = reply.find("results");
  if (list == reply.end() || !list->is_array()) {
    return absl::DataLossError("SearXNG's reply is not JSON with a list of results");
  }
  std::vector<ToolResult> results;
  for (const Json& entry : *list) {
    const std::string url = StringIn(entry, "url");
    if (!url.starts_with("https://") && !url.starts_with("http://")) continue;
    results.push_back(
        {.text = StringIn(entry, "content"), .title = StringIn(entry, "title"), .url = url});
  }
  return results;
}

class Searxng final : public RemoteTool {
 public:
  Searxng(std::string origin, std::string path, Timeout timeout)
      : RemoteTool("retrieval", timeout), origin_(std::move(origin)), path_(std::move(path)) {}

 private:
  absl::StatusOr<std::vector<ToolResult>> Fetch(const std::string& query, Timeout timeout,
                                                const std::stop_token& stop) const override {
    const std::string target = httplib::append_query_params(
        path_, {{"q", WithoutCommands(query)}, {"format", "json"}, {"safesearch", "2"}});
    ASSIGN_OR_RETURN(const std::string body, DownloadWithin(timeout, origin_, target, stop));
    return ResultsIn(body);
  }

  std::string origin_;
  std::string path_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const Tool>> SearxngTool(const std::string& url,
                                                        RemoteTool::Timeout timeout) {
  static const LazyRE2 kUrl = {
      R"((https?://(?:[\w.-]+|\[[\d:]+\])(?::\d{1,5})?)((?:/[\w.~%-]+)*?)(?:/search)?/?)"};
  std::string origin, folder;
  if (!RE2::FullMatch(url, *kUrl, &origin, &folder)) {
    return absl::InvalidArgumentError(
        "url must be like http://HOST:PORT or https://HOST/PATH, with no password or query");
  }
  return std::make_shared<Searxng>(origin, folder + "/search", timeout);
}

}  // namespace repartee
