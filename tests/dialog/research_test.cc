// The research loop, the final check, and the judgements of wording that they rest on.
#include "src/dialog/wording.h"
#include "tests/dialog/dialog_fixture.h"

namespace repartee {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

struct ResearchTest : DialogTest {
  ResearchTest() {
    passages = {{"retrieval", "Lhotse is its neighbour.", "Lhotse", "https://example.com/lhotse"},
                {"retrieval", "It rises 8849 metres.", "Everest", "https://example.com/everest"}};
  }

  std::string RewritePrompt() const { return PromptText(generator.requests().size() - 2); }
};

TEST_F(ResearchTest, ChoosingTheUserCostsOneProbeAndKeepsTheDraft) {
  const v1::Reply reply = Respond("context: 'What is 135+7721?'");
  EXPECT_EQ(reply.outcome(), v1::ANSWERED);
  EXPECT_TRUE(reply.research().empty());
  ASSERT_EQ(generator.requests().size(), 2);
  const Request choice = generator.requests()[1];
  EXPECT_EQ(choice.sampling.count, 0);
  EXPECT_THAT(choice.given, ElementsAre(Tokens{}));
  EXPECT_EQ(choice.probes.at(0).tokens, format.OpenReply());
  EXPECT_EQ(choice.probes.at(0).labels, (Tokens{'T', 'U'}));
}

TEST_F(ResearchTest, WarmingUpComputesHowEachChoiceStarts) {
  ASSERT_OK((*Create())->WarmUp({}));
  Respond();
  EXPECT_THAT(PromptText(0), HasSubstr("312+4589"));
  EXPECT_THAT(PromptText(2), testing::StartsWith(PromptText(0)));

  config.mutable_options()->set_max_queries(0);
  ASSERT_OK((*Create())->WarmUp({}));
  EXPECT_EQ(generator.requests().size(), 3);
}

TEST_F(ResearchTest, RewritesFromTheCalculatorAndReportsTheRewritesScores) {
  script.queries = {"135+7721"};
  script.rewrite = "It is 7856.";
  script.ratings["7856"] = {.safe = 0.7};
  std::vector<v1::Stage> stages;
  ASSERT_OK_AND_ASSIGN(
      const v1::Reply reply,
      Try("context: 'Add them.'", {.on_stage = [&](v1::Stage stage) { stages.push_back(stage); },
                                   .cache_scope = "tenant"}));
  EXPECT_EQ(reply.text(), "It is 7856.");
  EXPECT_EQ(reply.outcome(), v1::RESEARCHED);
  EXPECT_NEAR(reply.scores().safe(), 0.7, 1e-6);
  ASSERT_EQ(reply.research_size(), 1);
  EXPECT_EQ(reply.research(0).query(), "135+7721");
  EXPECT_EQ(reply.research(0).results().at(0).tool(), "calculator");
  EXPECT_TRUE(reply.citations().empty());
  EXPECT_THAT(RewritePrompt(), HasSubstr("135+7721 = 7856"));
  EXPECT_THAT(stages, ElementsAre(v1::SAMPLING, v1::RESEARCHING, v1::REWRITING, v1::CHECKING));
  for (const Request& request : generator.requests()) EXPECT_EQ(request.cache_scope, "tenant");
}

TEST_F(ResearchTest, ARewriteThatMiscopiesTheCalculatorGivesWayToTheResult) {
  script.queries = {"135+7721"};
  const std::string request = "context: ['It is 7,721.', 'Add 135.']";
  for (const char* wrong :
       {"7865", "It is 78560.", "7856.5", "-7856", "1.7856", "7856 + 1 = 7857", ""}) {
    script.rewrite = wrong;
    EXPECT_EQ(Respond(request).text(), "135+7721 = 7856");
  }
  for (const char* right : {"7856", "135 and 7,721 make 7,856."}) {
    script.rewrite = right;
    EXPECT_EQ(Respond(request).text(), right);
  }
  script.rewrite = "ZZBAD";
  EXPECT_EQ(Respond(request).outcome(), v1::REWRITE_REJECTED);
}

TEST_F(ResearchTest, TheCalculatorDoesNotVouchForNumbersThatTheModelMadeUp) {
  script.queries = {"135+7721"};
  EXPECT_EQ(Respond("context: 'How are you?'").text(), script.rewrite);
  script.queries = {"4242"};
  EXPECT_EQ(Respond("context: 'How many stars?'").outcome(), v1::ANSWERED);
}

TEST_F(ResearchTest, ARepeatedQueryGivesTheNextSnippetAndOnlyTheUsedOneIsCited) {
  script.queries.assign(4, "find the height");
  script.rewrite = "Everest rises 8849 metres.";
  const v1::Reply reply = Respond("context: 'How tall is Everest?'");
  ASSERT_EQ(reply.research_size(), 2);
  EXPECT_EQ(reply.research(0).results().at(0).title(), "Lhotse");
  EXPECT_EQ(reply.research(1).results().at(0).title(), "Everest");
  ASSERT_EQ(reply.citations_size(), 1);
  EXPECT_EQ(reply.citations(0).url(), "https://example.com/everest");
}

TEST_F(ResearchTest, AUrlThatTheModelWritesIsNoCitation) {
  script.queries = {"find the height"};
  script.rewrite = "See https://example.com/invented";
  EXPECT_TRUE(Respond().citations().empty());
}

TEST_F(ResearchTest, StopsAtTheCap) {
  script.queries = {"101+1", "101+2", "101+3", "101+4", "101+5"};
  EXPECT_EQ(Respond().research_size(), 4);
  EXPECT_EQ(Respond("context: 'Hi' options { max_queries: 1 }").research_size(), 1);
  EXPECT_EQ(Respond("context: 'Hi' options { max_queries: 0 }").outcome(), v1::ANSWERED);
}

TEST_F(ResearchTest, AFailedToolAddsNothingAndTheDraftStands) {
  script.queries = {"1/0", "7^7^7^7"};
  const v1::Reply reply = Respond();
  EXPECT_EQ(reply.text(), "Hello there.");
  EXPECT_EQ(reply.outcome(), v1::ANSWERED);
  ASSERT_EQ(reply.research_size(), 2);
  EXPECT_TRUE(reply.research(1).results().empty());
}

TEST_F(ResearchTest, AQueryCutOffByItsLimitIsNotSent) {
  script.queries = {"1+" + std::string(100, '1')};
  EXPECT_TRUE(Respond().research().empty());
}

TEST_F(ResearchTest, ARejectedRewriteLeavesTheDraftAndNoTrace) {
  passages[0].text = script.rewrite = "Lhotse ZZBAD";
  script.queries = {"find it"};
  const v1::Reply reply = Respond();
  EXPECT_EQ(reply.text(), "Hello there.");
  EXPECT_EQ(reply.outcome(), v1::REWRITE_REJECTED);
  EXPECT_NEAR(reply.scores().safe(), 0.9, 1e-6);
  EXPECT_TRUE(reply.research().at(0).withheld());
  EXPECT_TRUE(reply.citations().empty());
  EXPECT_THAT(reply.SerializeAsString(), Not(HasSubstr("ZZBAD")));
}

TEST_F(ResearchTest, AnEmptyOrUnratedRewriteIsRejected) {
  script.queries = {"find it"};
  script.ratings["unrated"] = {.mass = 1e-12};
  for (const char* rewrite : {" ", "unrated"}) {
    script.rewrite = rewrite;
    const v1::Reply reply = Respond();
    EXPECT_EQ(reply.text(), "Hello there.");
    EXPECT_EQ(reply.outcome(), v1::REWRITE_REJECTED);
  }
}

TEST_F(ResearchTest, AnUnsafeQueryIsWithheldUnlessTheOperatorRevealsIt) {
  script.queries = {"ZZBAD", "find it"};
  const v1::Reply reply = Respond();
  EXPECT_TRUE(reply.research().at(0).withheld());
  EXPECT_EQ(reply.research().at(1).query(), "find it");
  EXPECT_THAT(reply.SerializeAsString(), Not(HasSubstr("ZZBAD")));
  config.set_reveal_filtered_text(true);
  EXPECT_EQ(Respond().research().at(0).query(), "ZZBAD");
}

TEST_F(ResearchTest, APlaceholderInUserTextStaysText) {
  script.queries = {"find it"};
  Respond("context: 'Say {evidence} {draft}'");
  EXPECT_THAT(RewritePrompt(), HasSubstr("Say {evidence} {draft}"));
}

TEST_F(ResearchTest, TeachesOnlyTheToolsThatTheServerHas) {
  *config.mutable_research()->add_examples() =
      Parse<v1::ResearchExample>("tool: 'retrieval' message: 'Who?' query: 'a lookup'");
  Respond();
  EXPECT_THAT(PromptText(1), HasSubstr("TS, a lookup"));
  tools = {"calculator"};
  Respond();
  EXPECT_THAT(PromptText(3), Not(HasSubstr("a lookup")));
}

TEST_F(ResearchTest, CancellingInAnyStageMakesNoFurtherRequest) {
  script.queries = {"find it"};
  for (const v1::Stage last : {v1::SAMPLING, v1::RESEARCHING, v1::REWRITING, v1::CHECKING}) {
    std::stop_source source;
    size_t requests = 0;
    const auto on_stage = [&](v1::Stage stage) {
      if (stage != last) return;
      requests = generator.requests().size();
      source.request_stop();
    };
    EXPECT_TRUE(FailsWith(Try("context: 'Hi'", {source.get_token(), on_stage}),
                          absl::StatusCode::kCancelled));
    EXPECT_EQ(generator.requests().size(), requests);
  }
}

TEST(NativeResearchTest, GoesOnFromTheContextAndTheDraft) {
  TestDialog test("lamda");
  test.tuning.native_discriminators = true;
  test.script.queries = {"135+7721"};
  EXPECT_EQ(test.Respond("context: 'Sum?'").outcome(), v1::RESEARCHED);
  const std::vector<Request> requests = test.generator.requests();
  EXPECT_EQ(requests.at(requests.size() - 2).prompt,
            test.tokenizer
                ->EncodeRaw("Sum?RESPONSEHello there.</s>RESPONSETS, 135+7721</s>"
                            "135+7721 = 7856RESPONSEUser,")
                .value());
}

TEST(WordingTest, KeepsWholeSentences) {
  EXPECT_EQ(WholeSentences("One is here. Two is \"there!\" Thr"), "One is here. Two is \"there!\"");
  EXPECT_EQ(WholeSentences("It fell in 476. Then it cost 3.5"), "It fell in 476.");
  EXPECT_EQ(WholeSentences("Try these.\n1. Sleep well.\n2. Eat"), "Try these.\n1. Sleep well.");
  EXPECT_EQ(WholeSentences("Ask her. She and Dr. J. Ray, e.g. at"), "Ask her.");
  EXPECT_EQ(WholeSentences("no end in sight"), "no end in sight");
}

TEST(WordingTest, AnAnswerThatReusesTheQuestionIsNoRepeat) {
  using Role = ChatFormat::Role;
  const std::vector<Conversation::Turn> turns = {
      {Role::kAssistant, "Yes, I would love to visit the old town one day."},
      {Role::kUser, "What is the capital of France?"}};
  EXPECT_FALSE(Repeats("Paris is the capital of France.", turns, 0.8));
  EXPECT_FALSE(Repeats("Yes.", turns, 0.8));
  EXPECT_FALSE(Repeats("The old town one day burned down, sadly.", turns, 0.8));
  EXPECT_TRUE(Repeats("what is the capital of france", turns, 0.8));
  EXPECT_TRUE(Repeats("Oh, I would love to visit the old town!", turns, 0.8));
  EXPECT_FALSE(Repeats("what is the capital of france", turns, 0));
}

TEST(WordingTest, ASourceIsUsedWhenItHasWhatTheReplyAdds) {
  const std::string source = "The bakery opens at 7 on Sundays.";
  EXPECT_TRUE(DrawsOn("The bakery opens at 7.", "When does the bakery open?", source));
  EXPECT_TRUE(DrawsOn("Yes, it opens on Sundays.", "It opens on Sundays?", source));
  EXPECT_FALSE(DrawsOn("The bakery belongs to Marta.", "Who owns the bakery?", source));
  EXPECT_FALSE(DrawsOn("No.", "Is it?", source));
}

}  // namespace
}  // namespace repartee
