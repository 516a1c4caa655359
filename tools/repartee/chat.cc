#include <unistd.h>

#include <csignal>
#include <iostream>
#include <mutex>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "src/base/status.h"
#include "src/text/utf8.h"
#include "tools/repartee/commands.h"
#include "tools/repartee/connection.h"
#include "tools/repartee/console.h"
#include "tools/repartee/explain.h"
#include "tools/repartee/line_editor.h"
#include "tools/repartee/signal_watcher.h"

namespace repartee {
namespace {

constexpr char kKeys[] =
    "Ctrl-C cancels a turn and Ctrl-D quits. /explain shows or hides candidates; /reset starts "
    "again.";

std::string_view Trim(std::string_view text) { return TrimTrailingSpace(TrimLeadingSpace(text)); }

void AddMessage(v1::RespondRequest& request, const char* role, std::string_view content) {
  v1::Message& message = *request.add_messages();
  message.set_role(role);
  message.set_content(std::string(content));
}

// The history, which the server does not keep, and how replies are shown.
class Conversation {
 public:
  Conversation(const Client& client, const Settings& settings, bool explain)
      : client_(client), settings_(settings), explain_(explain) {
    Reset();
  }

  void Reset() {
    const v1::DialogConfig& flags = settings_.flags.dialog();
    history_.Clear();
    *history_.mutable_options() = flags.options();
    if (flags.has_default_role()) history_.set_role(flags.default_role());
    if (flags.has_system_prompt()) AddMessage(history_, "system", flags.system_prompt());
    dropped_turns_ = 0;
  }

  bool ToggleExplain() { return explain_ = !explain_; }

  // Prints the reply. A turn that fails leaves the history as it was.
  absl::Status Say(std::string_view text, const std::stop_token& stop = {}) {
    RETURN_IF_ERROR(CheckUtf8(text));
    v1::RespondRequest request = history_;
    AddMessage(request, "user", text);
    const auto on_stage = [](v1::Stage stage) {
      ShowProgress(absl::AsciiStrToLower(v1::Stage_Name(stage)) + "...");
    };
    ASSIGN_OR_RETURN(const v1::Reply reply, client_.Respond(request, on_stage, stop));
    history_ = std::move(request);
    AddMessage(history_, "assistant", reply.text());

    if (settings_.json) return PrintJson(reply);
    if (std::exchange(dropped_turns_, reply.dropped_turns()) < reply.dropped_turns()) {
      Note(absl::StrCat("The oldest ", dropped_turns_, " messages no longer fit the window."));
    }
    if (explain_) Print(Explain(reply));
    Print(TextWithCitations(reply));
    return absl::OkStatus();
  }

 private:
  const Client& client_;
  const Settings& settings_;
  bool explain_;
  v1::RespondRequest history_;
  int dropped_turns_ = 0;
};

// Each line is a message, even one that starts with a slash.
absl::Status ChatFromPipe(Conversation& conversation) {
  int number = 0;
  for (std::string text; std::getline(std::cin, text);) {
    if (number == 0 && text.starts_with("\uFEFF")) text.erase(0, 3);
    if (text.ends_with('\r')) text.pop_back();
    for (const absl::string_view part : absl::StrSplit(text, '\r')) {
      ++number;
      const std::string_view line = Trim({part.data(), part.size()});
      if (line.empty()) continue;
      RETURN_IF_ERROR(Annotate(absl::StrCat("line ", number), conversation.Say(line)));
    }
  }
  return absl::OkStatus();
}

absl::Status ChatOnTerminal(Conversation& conversation, const Connection& connection) {
  std::mutex mutex;
  std::stop_source turn;
  const SignalWatcher watcher({SIGINT}, [&] {
    const std::lock_guard lock(mutex);
    turn.request_stop();
  });
  const auto new_turn = [&] {
    const std::lock_guard lock(mutex);
    turn = {};
    return turn.get_token();
  };

  const std::jthread warming =
      connection.model ? WarmUpInBackground(*connection.model) : std::jthread();
  Note(kKeys);
  LineEditor editor;
  while (const std::optional<std::string> line = editor.ReadLine()) {
    const std::string_view text = Trim(*line);
    if (text.empty()) continue;
    if (text == "/quit" || text == "/exit") break;
    if (text == "/help") {
      Note(kKeys);
    } else if (text == "/reset") {
      conversation.Reset();
      Note("The conversation starts again.");
    } else if (text == "/explain") {
      Note(conversation.ToggleExplain() ? "Candidates are shown." : "Candidates are hidden.");
    } else if (const absl::Status status = conversation.Say(text, new_turn()); !status.ok()) {
      // A server elsewhere may come back, but this process's own engine will not.
      if (connection.model) RETURN_IF_ERROR(connection.model->runtime->engine().health());
      Note(absl::IsCancelled(status) ? "Cancelled." : absl::StrCat("Error: ", status.message()));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ChatCommand(const Settings& settings, const ChatArguments& arguments) {
  RETURN_IF_ERROR(CheckUtf8(settings.flags.dialog().system_prompt()));
  RETURN_IF_ERROR(CheckUtf8(settings.flags.dialog().default_role()));
  ASSIGN_OR_RETURN(const Connection connection, Connect(arguments.server, settings.config));
  Note(Summary(connection.info));
  if (connection.info.discriminator() == v1::PROMPTED_UNCALIBRATED) Note(kPromptedWarning);

  Conversation conversation(*connection.client, settings, arguments.explain);
  if (arguments.once) return conversation.Say(*arguments.once);
  if (isatty(STDIN_FILENO) != 0) return ChatOnTerminal(conversation, connection);
  return ChatFromPipe(conversation);
}

}  // namespace repartee
