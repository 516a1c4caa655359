// What each call returns.
#include <spdlog/sinks/ostream_sink.h>

#include <fstream>
#include <sstream>
#include <vector>

#include "src/toolset/index_builder.h"
#include "src/toolset/retrieval/retrieval.h"
#include "tests/server/server_fixture.h"

namespace repartee {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr char kRespond[] = "/repartee.v1.Repartee/Respond";

std::string WithoutTiming(v1::Reply reply) {
  reply.clear_timing();
  return reply.DebugString();
}

TEST_F(ServerTest, AStreamGivesTheStagesAndThenTheUnaryReply) {
  script.replies = {"Hello there.", "ZZBAD", "Caf\u00e9 \U0001F98A"};
  script.queries = {"135+7721"};
  script.rewrite = "It is 7856.";
  Serve();
  ASSERT_OK_AND_ASSIGN(const v1::Reply unary, Respond());
  EXPECT_EQ(unary.text(), "It is 7856.");

  for (const auto& route : {channel, server->InProcessChannel()}) {
    std::vector<v1::Stage> stages;
    ASSERT_OK_AND_ASSIGN(
        const v1::Reply streamed,
        Client(route).Respond(Saying("Hi"), [&](v1::Stage stage) { stages.push_back(stage); }));
    EXPECT_THAT(stages, ElementsAre(v1::SAMPLING, v1::RESEARCHING, v1::REWRITING, v1::CHECKING));
    EXPECT_EQ(WithoutTiming(streamed), WithoutTiming(unary));
  }
}

TEST_F(ServerTest, FilteredTextIsInNoByteThatAClientReceives) {
  script.queries = {"135+7721"};
  Serve();
  using Replies = std::vector<std::string>;
  for (const auto& [replies, rewrite] : {std::pair{Replies{"Fine.", "ZZBAD"}, "It is 7856."},
                                         std::pair{Replies{"Fine."}, "It is 7856 ZZBAD."},
                                         std::pair{Replies{"ZZBAD"}, "It is 7856."}}) {
    script.replies = replies;
    script.rewrite = rewrite;
    ASSERT_OK_AND_ASSIGN(std::string bytes, CallRaw(kRespond, Saying("Hi").SerializeAsString()));
    grpc::ClientContext context;
    const auto events = stub->RespondStream(&context, Saying("Hi"));
    for (v1::RespondEvent event; events->Read(&event);) bytes += event.SerializeAsString();
    EXPECT_OK(FromGrpc(events->Finish()));
    EXPECT_THAT(bytes, HasSubstr(replies[0] == "Fine." ? "Fine." : scripted.config.fallback()));
    EXPECT_THAT(bytes, Not(HasSubstr("ZZBAD")));
  }
}

TEST_F(ServerTest, ADocumentWithBadBytesGivesAReplyThatParses) {
  const std::filesystem::path folder = testing::TempDir() + "docs-" + std::to_string(getpid());
  std::filesystem::create_directories(folder);
  std::string accents;
  for (int i = 0; i < 300; ++i) accents += "\u00e9";
  std::ofstream(folder / "bad\xFF.txt") << "glacier \xFF " << accents;
  ASSERT_OK(BuildIndex(std::array{folder / "bad\xFF.txt"}, folder / "docs.db"));
  script.queries = {"glacier"};

  for (const int snippet_bytes : {100, 101}) {  // One of them falls inside a character.
    ASSERT_OK_AND_ASSIGN(
        const std::shared_ptr<Tool> retrieval,
        Retrieval::Create({.index = folder / "docs.db", .max_snippet_bytes = snippet_bytes}));
    const Toolset toolset(Toolset::Tools{retrieval});
    ASSERT_OK_AND_ASSIGN(dialog,
                         Dialog::Create(scripted.config, {.generator = &scripted.generator,
                                                          .tokenizer = scripted.tokenizer.get(),
                                                          .format = &scripted.format,
                                                          .toolset = &toolset}));
    Listen();
    server->Open(*dialog, {});
    ASSERT_OK_AND_ASSIGN(const v1::Reply reply, Respond());  // Parsing checks every string.
    EXPECT_THAT(reply.research().at(0).results().at(0).text(), HasSubstr("glacier"));
    server.reset();
  }
  std::filesystem::remove_all(folder);
}

TEST_F(ServerTest, ScoresGivenReplies) {
  Serve();
  v1::ScoreRequest request;
  request.add_context("Hi");
  request.add_responses("Hello.");
  request.add_responses("ZZBAD");
  grpc::ClientContext context;
  v1::ScoreReply reply;
  ASSERT_OK(FromGrpc(stub->Score(&context, request, &reply)));
  ASSERT_EQ(reply.results_size(), 2);
  EXPECT_NEAR(reply.results(0).scores().safe(), 0.9, 1e-5);
  EXPECT_EQ(reply.results(1).scores().safe(), 0);
}

TEST_F(ServerTest, RefusesBadInputAndCarriesOn) {
  Serve();
  v1::RespondRequest request = Saying("Hi");
  request.mutable_options()->set_temperature(-1);
  EXPECT_TRUE(FailsWith(Respond(request), StatusCode::kInvalidArgument, "temperature"));
  EXPECT_TRUE(FailsWith(Client(channel).Respond({}), StatusCode::kInvalidArgument, "context"));
  EXPECT_TRUE(FailsWith(CallRaw(kRespond, "\x0A\x01\xFF"), StatusCode::kInvalidArgument, "UTF-8"));
  EXPECT_TRUE(FailsWith(CallRaw("/repartee.v1.Repartee/Score", "\x0A\x7F"),
                        StatusCode::kInvalidArgument, "ScoreRequest"));
  EXPECT_TRUE(FailsWith(Respond(Saying(std::string(kMaxRequestBytes, 'a'))),
                        StatusCode::kResourceExhausted, std::to_string(kMaxRequestBytes)));
  EXPECT_OK(Respond());
}

TEST_F(ServerTest, AnErrorKeepsItsCodeHoweverLongItsMessage) {
  script.before = [](const Request&, const std::stop_token&) {
    return absl::UnavailableError("rank 1 " + std::string(100000, '\xFF'));
  };
  Serve();
  EXPECT_TRUE(FailsWith(Respond(), StatusCode::kUnavailable, "rank 1"));
}

TEST_F(ServerTest, LogsHoldNoMessageText) {
  std::ostringstream log;
  const std::shared_ptr<spdlog::logger> usual = spdlog::default_logger();
  spdlog::set_default_logger(std::make_shared<spdlog::logger>(
      "test", std::make_shared<spdlog::sinks::ostream_sink_mt>(log)));
  spdlog::set_level(spdlog::level::trace);
  script.replies = {"A PRIVATE reply."};
  Serve();
  EXPECT_OK(Respond(Saying("A PRIVATE message.")));
  v1::RespondRequest request;
  request.add_messages()->set_role("PRIVATE");
  EXPECT_FALSE(Respond(request).ok());
  server.reset();
  spdlog::set_default_logger(usual);

  EXPECT_THAT(log.str(), HasSubstr("Respond OK"));
  EXPECT_THAT(log.str(), HasSubstr("Respond INVALID_ARGUMENT"));
  EXPECT_THAT(log.str(), Not(HasSubstr("PRIVATE")));
}

TEST_F(ServerTest, RefusesATakenPortAndBadOptions) {
  Serve();
  EXPECT_TRUE(FailsWith(Server::Start({.listen = server->address()}), StatusCode::kUnavailable,
                        server->address()));
  for (const char* address : {"", "127.0.0.1", "50051", ":50051", "127.0.0.1:65536"}) {
    EXPECT_TRUE(
        FailsWith(Server::Start({.listen = address}), StatusCode::kInvalidArgument, "listen"));
  }
  EXPECT_TRUE(FailsWith(Server::Start({.max_running_calls = 0}), StatusCode::kInvalidArgument,
                        "max_running_calls"));
  EXPECT_OK(Respond());
}

}  // namespace
}  // namespace repartee
