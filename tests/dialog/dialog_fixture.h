#pragma once

#include <google/protobuf/text_format.h>

#include <string>

#include "tests/dialog/scripted_dialog.h"
#include "tests/status_matchers.h"

namespace repartee {

template <typename Message>
Message Parse(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
  return message;
}

// Requests are written in protobuf text.
struct TestDialog : ScriptedDialog {
  explicit TestDialog(const std::string& format_name = "chatml", int window = 16384)
      : ScriptedDialog(format_name, window) {
    config.mutable_options()->set_max_tokens(64);
  }

  absl::StatusOr<v1::Reply> Try(const v1::RespondRequest& request, const CallContext& call = {}) {
    ASSIGN_OR_RETURN(const auto dialog, Create());
    return dialog->Respond(request, call);
  }
  absl::StatusOr<v1::Reply> Try(const std::string& request, const CallContext& call = {}) {
    return Try(Parse<v1::RespondRequest>(request), call);
  }
  v1::Reply Respond(const std::string& request = "context: 'Hi'") { return Try(request).value(); }

  absl::StatusOr<v1::ScoreReply> Score(const std::string& request) {
    ASSIGN_OR_RETURN(const auto dialog, Create());
    return dialog->Score(Parse<v1::ScoreRequest>(request));
  }

  // With control tokens left out.
  std::string PromptText(size_t request) const {
    return tokenizer->Decode(generator.requests().at(request).prompt);
  }

  Script& script = generator.script;
};

struct DialogTest : testing::Test, TestDialog {};

inline constexpr absl::StatusCode kInvalid = absl::StatusCode::kInvalidArgument;

}  // namespace repartee
