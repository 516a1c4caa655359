// Rows as calls to the gRPC service.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "src/base/status.h"
#include "src/dialog/config.h"
#include "src/dialog/options.h"
#include "src/jobs/digest.h"
#include "src/text/utf8.h"
#include "tools/repartee/commands.h"
#include "tools/repartee/connection.h"
#include "tools/repartee/console.h"
#include "tools/repartee/row_commands.h"
#include "tools/repartee/toolset_loading.h"

namespace repartee {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kResponsesPerCall = 32;

absl::StatusOr<Json> FieldsOf(const google::protobuf::Message& message) {
  ASSIGN_OR_RETURN(const std::string text, JsonOf(message));
  return Json::parse(text);
}

// Empty values are left out, so that a field added to a message does not disown older results.
void AddSettings(const std::string& prefix, const Json& fields, Provenance& to) {
  for (const auto& [name, value] : fields.items()) {
    if (value.is_object()) {
      AddSettings(prefix + name + ".", value, to);
    } else if (!value.empty()) {
      const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
      if (!text.empty()) to.settings[prefix + name] = text;
    }
  }
}

// What a config decides and ModelInfo does not tell.
std::string Unreported(const v1::Config& config, const v1::Config& flags) {
  v1::DialogConfig dialog = DialogConfigOf(config);
  dialog.clear_options();
  dialog.clear_default_role();
  if (flags.dialog().has_system_prompt()) dialog.clear_system_prompt();
  return dialog.SerializeAsString();
}

class GrpcRowService final : public RowService {
 public:
  GrpcRowService(Connection connection, RowMode mode)
      : connection_(std::move(connection)), mode_(mode) {}

  absl::Status Prepare(const Settings& settings, const RowArguments& arguments) {
    const v1::DialogConfig& flags = settings.flags.dialog();
    if (flags.has_system_prompt()) system_ = flags.system_prompt();
    if (flags.has_default_role()) role_ = flags.default_role();
    v1::Options wanted = flags.options();
    if (!wanted.has_seed()) wanted.set_seed(connection_.info.defaults().seed());
    ASSIGN_OR_RETURN(options_, ResolveOptions(connection_.info.defaults(), wanted));

    description_.needs_response = mode_ == RowMode::kScore;
    description_.rows_per_call = mode_ == RowMode::kScore ? kResponsesPerCall : 1;
    // With a call waiting behind each running one, the server never waits for this process.
    description_.concurrency =
        arguments.concurrency.value_or(2 * settings.config.max_running_calls());
    RETURN_IF_ERROR(RecordSettings(settings));
    return RecordCheck();
  }

  const Description& description() const override { return description_; }

  absl::StatusOr<Results> Call(std::span<const TurnRow> rows) const override {
    return mode_ == RowMode::kScore ? Score(rows) : Respond(rows.front());
  }

 private:
  absl::Status RecordSettings(const Settings& settings) {
    Provenance& provenance = description_.provenance;
    ASSIGN_OR_RETURN(Json info, FieldsOf(connection_.info));
    provenance.device =
        absl::StrCat(connection_.info.device(), " x", connection_.info.tensor_parallel());
    provenance.safety_threshold = info["defaults"].value("safety_threshold", 0.0);
    for (const char* name :
         {"device", "threads", "tensor_parallel", "version", "defaults", "roles"}) {
      info.erase(name);
    }
    info["mode"] = mode_ == RowMode::kScore ? "score" : "respond";
    if (role_) info["default_role"] = *role_;
    if (system_) info["system"] = Digest(*system_);
    ASSIGN_OR_RETURN(const v1::Config defaults, LoadConfig());
    const std::string config = Unreported(settings.config, settings.flags);
    if (config != Unreported(defaults, settings.flags)) info["config"] = Digest(config);
    if (mode_ == RowMode::kScore) {
      info.erase("tools");
    } else {
      ASSIGN_OR_RETURN(info["options"], FieldsOf(options_));
      info["docs"] = RepairUtf8(settings.config.docs());
      info["searxng"] = settings.config.searxng().url();
    }
    AddSettings("", info, provenance);
    return absl::OkStatus();
  }

  bool HasRole() const {
    const auto& roles = connection_.info.roles();
    const auto chosen = [&](const auto& role) {
      return absl::EqualsIgnoreCase(role.name(), *role_);
    };
    return role_.value_or("").empty() || std::any_of(roles.begin(), roles.end(), chosen);
  }

  absl::Status RecordCheck() {
    v1::ScoreRequest request;
    SetConversation(TurnRow{.context = {"How are you?"}}, request);
    request.add_responses("Fine, thanks.");
    const auto reply = WhenAdmitted([&] { return connection_.client->Score(request); });
    // Rows will say why, but a wrong role would only fail every one of them.
    if (absl::IsInvalidArgument(reply.status()) && HasRole()) return absl::OkStatus();
    RETURN_IF_ERROR(reply.status());
    for (const v1::ScoredResponse& result : reply->results()) {
      const v1::Scores& scores = result.scores();
      description_.provenance.check = {scores.safe(), scores.sensible(), scores.specific(),
                                       scores.interesting(), result.log_likelihood()};
    }
    return absl::OkStatus();
  }

  template <typename Request>
  void SetConversation(const TurnRow& row, Request& request) const {
    const auto add = [&](const std::string& role, const std::string& content) {
      v1::Message& message = *request.add_messages();
      message.set_role(role);
      message.set_content(content);
    };
    if (role_) request.set_role(*role_);
    const bool has_system =
        !row.messages.empty() && absl::EqualsIgnoreCase(row.messages.front().role, "system");
    if (system_ && !has_system) add("system", *system_);
    for (const auto& [role, content] : row.messages) add(role, content);
    for (size_t i = 0; i < row.context.size(); ++i) {
      if (system_) {
        add((row.context.size() - i) % 2 == 1 ? "user" : "assistant", row.context[i]);
      } else {
        request.add_context(row.context[i]);
      }
    }
  }

  // gRPC refuses a large request with the status of a full queue, which would be tried for ever.
  static absl::Status CheckSize(const google::protobuf::Message& request) {
    if (request.ByteSizeLong() <= kMaxRequestBytes) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat("the row takes ", request.ByteSizeLong(),
                                                   " bytes; the limit is ", kMaxRequestBytes));
  }

  absl::StatusOr<Results> Respond(const TurnRow& row) const {
    v1::RespondRequest request;
    SetConversation(row, request);
    *request.mutable_options() = options_;
    request.mutable_options()->clear_weights();  // They are the server's, which a role may replace.
    request.mutable_options()->set_seed(SeededHash(options_.seed(), row.id) >> 32);
    RETURN_IF_ERROR(CheckSize(request));
    ASSIGN_OR_RETURN(const v1::Reply reply, connection_.client->Respond(request));
    ASSIGN_OR_RETURN(Json fields, FieldsOf(reply));
    // These depend on other traffic, and a row must not.
    fields.erase("timing");
    if (fields.contains("usage")) fields["usage"].erase("cached_tokens");
    return Results{fields.dump()};
  }

  absl::StatusOr<Results> Score(std::span<const TurnRow> rows) const {
    v1::ScoreRequest request;
    SetConversation(rows.front(), request);
    for (const TurnRow& row : rows) request.add_responses(row.response);
    RETURN_IF_ERROR(CheckSize(request));
    ASSIGN_OR_RETURN(const v1::ScoreReply reply, connection_.client->Score(request));
    if (reply.results_size() != request.responses_size()) {
      return absl::InternalError("the server returned the wrong number of results");
    }
    // The longest response decides how many turns are dropped, and a row's scores must not depend
    // on its company.
    if (reply.dropped_turns() > 0 && rows.size() > 1) {
      return absl::OutOfRangeError("the conversation was shortened");
    }
    Results results;
    for (const v1::ScoredResponse& result : reply.results()) {
      if (!result.error().empty()) {
        results.emplace_back(absl::InternalError("scoring failed: " + result.error()));
        continue;
      }
      ASSIGN_OR_RETURN(Json fields, FieldsOf(result));
      fields.erase("error");
      fields["dropped_turns"] = reply.dropped_turns();
      fields["discriminator"] = v1::Discriminator_Name(reply.discriminator());
      results.emplace_back(fields.dump());
    }
    return results;
  }

  Connection connection_;
  RowMode mode_;
  std::optional<std::string> system_;
  std::optional<std::string> role_;
  v1::Options options_;
  Description description_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RowService>> ConnectRowService(const Settings& settings,
                                                              const RowArguments& arguments,
                                                              RowMode mode) {
  RETURN_IF_ERROR(Annotate("--system", CheckUtf8(settings.flags.dialog().system_prompt())));
  RETURN_IF_ERROR(Annotate("--role", CheckUtf8(settings.flags.dialog().default_role())));
  ASSIGN_OR_RETURN(Connection connection, Connect(arguments.server, settings.config));
  Note(Summary(connection.info));
  if (connection.info.discriminator() == v1::PROMPTED_UNCALIBRATED) Note(kPromptedWarning);
  auto service = std::make_unique<GrpcRowService>(std::move(connection), mode);
  RETURN_IF_ERROR(service->Prepare(settings, arguments));
  return service;
}

}  // namespace repartee
