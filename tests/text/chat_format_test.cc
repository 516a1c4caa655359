#include "src/dialog/chat_format.h"

#include "tests/text/fixture.h"
#include "tests/text/prompt.h"

namespace repartee {
namespace {

using Role = ChatFormat::Role;
using testing::ElementsAre;
constexpr absl::StatusCode kInvalid = absl::StatusCode::kInvalidArgument;
constexpr absl::StatusCode kPrecondition = absl::StatusCode::kFailedPrecondition;

Tokens Join(std::initializer_list<absl::StatusOr<Tokens>> parts) {
  Tokens tokens;
  for (const auto& part : parts) tokens.insert(tokens.end(), part.value().begin(), part->end());
  return tokens;
}

struct Checkpoint : TokenizerFolder {
  explicit Checkpoint(const std::string& fixture) : TokenizerFolder(fixture) {
    if (fixture == "lamda") Write("config.json", R"({"model_type": "lamda"})");
  }
  absl::StatusOr<ChatFormat> Format(const std::string& name = "") const {
    return ChatFormat::ForCheckpoint(path(), *tokenizer, name);
  }

  std::unique_ptr<Tokenizer> tokenizer = Load().value();
};

// The llama3 fixture has both a template that writes BOS and a post-processor that adds it.
TEST(ChatFormat, PromptsEqualApplyChatTemplate) {
  for (const auto& [fixture, name] : {std::pair("chatml", "chatml"),
                                      {"qwen3", "qwen3"},
                                      {"llama3", "llama3"},
                                      {"llama2", "smollm2"}}) {
    const Checkpoint checkpoint(fixture);
    ASSERT_OK_AND_ASSIGN(const ChatFormat format, checkpoint.Format());
    EXPECT_EQ(format.name(), name);
    std::vector<JsonFields> chats = checkpoint.Reference("chats");
    ASSERT_FALSE(chats.empty());
    for (JsonFields& chat : chats) {
      EXPECT_EQ(PromptFor(format, chat).value(), ReferenceIds(chat)) << fixture;
    }
  }
}

TEST(ChatFormat, AHeadersNewlineMergesWithTheText) {
  const Checkpoint checkpoint("qwen3");
  ASSERT_OK_AND_ASSIGN(const ChatFormat format, checkpoint.Format());
  const Tokens joined = format.OpenTurn(Role::kUser, "\nhi").value();
  EXPECT_EQ(joined, checkpoint.tokenizer->EncodeRaw("<|im_start|>user\n\nhi").value());
  EXPECT_NE(joined, Join({format.OpenTurn(Role::kUser), format.Continue("\nhi")}));
}

TEST(ChatFormat, TextNeverAddsAControlToken) {
  std::mt19937 random(4);
  for (const char* fixture : {"chatml", "qwen3", "llama3", "llama2", "lamda"}) {
    const Checkpoint checkpoint(fixture);
    ASSERT_OK_AND_ASSIGN(const ChatFormat format, checkpoint.Format());
    const auto controls = [&](const std::string& text) {
      return CountControls(*checkpoint.tokenizer,
                           Join({format.Preamble(text), format.Turn(Role::kUser, text),
                                 format.Turn(Role::kAssistant, text), format.OpenReply(text),
                                 format.OpenTurn(Role::kUser, text), format.Continue(text),
                                 format.CloseTurn(Role::kUser, text)}));
    };
    const int expected = controls("hello");
    for (int round = 0; round < 200; ++round) {
      const std::string text = RandomText(random);
      ASSERT_EQ(controls(text), expected) << fixture << ": " << text;
    }
    EXPECT_TRUE(FailsWith(format.Turn(Role::kUser, "a\xFF"), kInvalid, "byte 1"));
  }
}

TEST(ChatFormat, PiecesCutBetweenWordsEqualWholeTurns) {
  for (const char* fixture : {"chatml", "llama3"}) {
    const Checkpoint checkpoint(fixture);
    ASSERT_OK_AND_ASSIGN(const ChatFormat format, checkpoint.Format());
    EXPECT_EQ(Join({format.OpenReply(), format.Continue("hello"), format.CloseReply(),
                    format.OpenTurn(Role::kUser, "is"), format.Continue(" that"),
                    format.CloseTurn(Role::kUser, " the one?")}),
              Join({format.Turn(Role::kAssistant, "hello"),
                    format.Turn(Role::kUser, "is that the one?")}));
  }
}

TEST(ChatFormat, LamdaIsTheContextThenResponse) {
  ASSERT_OK_AND_ASSIGN(const auto tokenizer, ChatFormat::ByteTokenizerFor("lamda"));
  ASSERT_OK_AND_ASSIGN(const ChatFormat format, ChatFormat::Named("LaMDA", *tokenizer));
  EXPECT_EQ(
      Join({format.Preamble(), format.Turn(Role::kUser, "a"), format.Turn(Role::kAssistant, "b"),
            format.Turn(Role::kUser, "c"), format.OpenReply()}),
      tokenizer->EncodeRaw("aRESPONSEb</s>cRESPONSE").value());
  EXPECT_EQ(format.stop_tokens(), tokenizer->EncodeRaw("</s>").value());
  EXPECT_TRUE(tokenizer->Find("INTERESTING"));
}

TEST(ChatFormat, EveryShippedFormatWorksWithItsByteTokenizer) {
  for (const auto& entry : std::filesystem::directory_iterator(ConfigsFolder() / "formats")) {
    const std::string name = entry.path().stem();
    ASSERT_OK_AND_ASSIGN(const auto tokenizer, ChatFormat::ByteTokenizerFor(name));
    ASSERT_OK_AND_ASSIGN(const ChatFormat format, ChatFormat::Named(name, *tokenizer));
    EXPECT_THAT(format.stop_tokens(), ElementsAre(format.CloseReply().front())) << name;
  }
}

TEST(ChatFormat, TheTemplateMayBeInlineInItsOwnFileOrInAList) {
  const Checkpoint checkpoint("qwen3");
  const std::string config = "tokenizer_config.json";
  const std::string jinja = JsonFields::Load(checkpoint.path() / config)->Text("chat_template");
  checkpoint.ReplaceFirst(config, R"("chat_template": )",
                          R"("chat_template": [{"name": "tool_use", "template": "?"},
                                               {"name": "default", "template": )");
  checkpoint.ReplaceFirst(config, "\"}\n", "\"}]}");
  EXPECT_EQ(checkpoint.Format().value().name(), "qwen3");

  checkpoint.Write(config, R"({"chat_template": "stale"})");
  checkpoint.Write("chat_template.jinja", jinja);
  EXPECT_EQ(checkpoint.Format().value().name(), "qwen3");
}

TEST(ChatFormat, AnUnknownTemplateIsNeverGuessed) {
  const Checkpoint checkpoint("chatml");
  // ChatML, but with a system prompt that no format has.
  checkpoint.ReplaceFirst("tokenizer_config.json", "{%- for",
                          R"(<|im_start|>system\nBe a pirate.<|im_end|>\n{%- for)");
  EXPECT_TRUE(FailsWith(checkpoint.Format(), kPrecondition, "not recognised; set --chat-format"));
  checkpoint.Write("tokenizer_config.json", "{}");
  EXPECT_TRUE(FailsWith(checkpoint.Format(), kPrecondition, "no chat template; set --chat-format"));
  EXPECT_OK(checkpoint.Format("chatml"));
  EXPECT_TRUE(FailsWith(checkpoint.Format("banana"), absl::StatusCode::kNotFound, "chatml, lamda"));
  EXPECT_TRUE(FailsWith(checkpoint.Format("llama3"), kPrecondition, "<|begin_of_text|>"));
}

TEST(ChatFormat, EveryEndTokenStopsAReply) {
  const Checkpoint checkpoint("chatml");
  EXPECT_THAT(checkpoint.Format().value().stop_tokens(), ElementsAre(2));
  checkpoint.Write("config.json", R"({"eos_token_id": 5})");
  checkpoint.Write("generation_config.json", R"({"eos_token_id": [5, 7, 50256]})");
  checkpoint.Write("tokenizer_config.json", R"({"eos_token": {"content": "<|endoftext|>"}})");
  EXPECT_THAT(checkpoint.Format("chatml").value().stop_tokens(), ElementsAre(0, 2, 5, 7));
  checkpoint.Write("config.json", R"({"eos_token_id": "two"})");
  EXPECT_TRUE(FailsWith(checkpoint.Format("chatml"), kInvalid, "eos_token_id"));
}

TEST(ChatFormat, AUsersFileMayExtendAFormat) {
  const Checkpoint checkpoint("chatml");
  const std::string file = checkpoint.Write(
      "mine.json",
      "\xEF\xBB\xBF{\"version\": 1,\r\n\"extends\": \"chatml\", \"default_system\": \"Arr\"}");
  ASSERT_OK_AND_ASSIGN(const ChatFormat format, checkpoint.Format(file));
  EXPECT_EQ(format.Preamble().value(),
            checkpoint.tokenizer->EncodeRaw("<|im_start|>system\nArr<|im_end|>\n").value());
}

TEST(ChatFormat, FaultsInAUsersFileAreNamed) {
  const Checkpoint checkpoint("chatml");
  const std::string start = R"({"version": 1, "extends": "chatml", )";
  const std::vector<std::pair<std::string, std::string>> files = {
      {R"({"version": 2})", "version"},
      {R"({"version": 1})", "system"},
      {R"({"version": 1, "extends": "mine.json"})", "extends"},
      {start + R"("usr": "{text}"})", "usr"},
      {start + R"("user": "text"})", "{text} once"},
      {start + R"("user": "{text}{text}"})", "{text} once"},
      {start + R"("user": "<|endoftext|>{text}"})", "control_tokens"},
      {start + R"("end_of_turn": "bye"})", "end_of_turn"},
      {start + R"("control_tokens": ["", "<|im_end|>"]})", "empty"},
      {start, "JSON"},
  };
  for (const auto& [json, named] : files) {
    EXPECT_TRUE(FailsWith(checkpoint.Format(checkpoint.Write("mine.json", json)), kInvalid, named))
        << json;
  }
}

}  // namespace
}  // namespace repartee
