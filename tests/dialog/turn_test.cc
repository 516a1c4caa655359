// Sampling, filtering, ranking and scoring.
#include <cmath>
#include <filesystem>
#include <fstream>
#include <thread>

#include "tests/dialog/dialog_fixture.h"

namespace repartee {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

TEST_F(DialogTest, SamplesAndScoresSixteenCandidatesInOneRequest) {
  const v1::Reply reply = Respond("context: 'Hi' options { max_queries: 0 }");
  ASSERT_EQ(generator.requests().size(), 1);
  const Request request = generator.requests()[0];
  EXPECT_EQ(request.sampling.count, 16);
  EXPECT_EQ(request.sampling.top_k, 40);
  EXPECT_EQ(request.probes.size(), 4);
  EXPECT_EQ(request.sampling.seed, reply.seed());
  EXPECT_EQ(reply.text(), "Hello there.");
  EXPECT_EQ(reply.outcome(), v1::ANSWERED);
  EXPECT_EQ(reply.discriminator(), v1::PROMPTED_UNCALIBRATED);
  EXPECT_EQ(reply.candidates_size(), 16);
  EXPECT_EQ(reply.usage().prompt_tokens(), request.prompt.size());
  EXPECT_EQ(reply.usage().reply_tokens(), 12);
  EXPECT_EQ(reply.usage().sampled_tokens(), 16 * 12);
}

TEST_F(DialogTest, ReportsTheFirstRequestsCacheHitAndTimes) {
  script.after = [](const Request& request, Response& response) {
    response.cached_tokens = request.sampling.count == 16 ? 32 : 64;
    response.sampling = std::chrono::seconds(request.sampling.count);
  };
  const v1::Reply reply = Respond();
  EXPECT_EQ(reply.usage().cached_tokens(), 32);
  EXPECT_EQ(reply.timing().sampling_seconds(), 16);
}

TEST_F(DialogTest, SensibleCountsThreeTimes) {
  script.replies = {"vivid", "sound"};
  script.ratings = {{"vivid", {0.9, 0.4, 1, 0.9}}, {"sound", {0.6, 0.9, 0.3, 0.2}}};
  const v1::Reply reply = Respond();
  EXPECT_EQ(reply.text(), "sound");
  EXPECT_NEAR(reply.scores().safe(), 0.6, 1e-6);
  EXPECT_NEAR(reply.scores().interesting(), 0.2, 1e-6);
  EXPECT_NEAR(reply.candidates(1).rank_score(), 3.2, 1e-5);
  EXPECT_EQ(std::ranges::count_if(reply.candidates(), &v1::Candidate::chosen), 1);
  EXPECT_EQ(Respond("context: 'Hi' options { weights { sensible: 0 } }").text(), "vivid");
}

TEST_F(DialogTest, RanksByLikelihoodAndLengthAndStillFilters) {
  script.replies = {"ab", "abcdef", "ZZBAD is the longest"};  // Sums of -3, -7 and -21.
  const std::string request = "context: 'Hi' options { ranking: LIKELIHOOD ";
  EXPECT_EQ(Respond(request + "}").text(), "abcdef");
  EXPECT_EQ(Respond(request + "weights { length_exponent: 0 } }").text(), "ab");
}

TEST_F(DialogTest, ACutOffReplyDoesNotBeatAFinishedOne) {
  script.replies = {"great but endless", "fair"};
  script.ratings = {{"great", {1, 1, 1, 1}}};
  const v1::Reply reply = Respond("context: 'Hi' options { max_tokens: 8 }");
  EXPECT_EQ(reply.text(), "fair");
  EXPECT_FALSE(reply.truncated());
}

TEST_F(DialogTest, ACutOffWinnerLosesItsUnfinishedSentenceAndIsRatedAgain) {
  script.replies = {"It is old. It was built by"};
  script.ratings = {{"It was", {.safe = 0.7}}};
  const std::string request = "context: 'Hi' options { max_tokens: 20 }";
  const v1::Reply reply = Respond(request);
  EXPECT_EQ(reply.text(), "It is old.");
  EXPECT_TRUE(reply.truncated());
  EXPECT_NEAR(reply.scores().safe(), 0.9, 1e-6);

  script.ratings = {{"It was", {}}, {"old", {.safe = 0}}};
  EXPECT_EQ(Respond(request).text(), "It is old. It was bu");
}

TEST_F(DialogTest, FiltersUnsafeRepeatedAndEmptyCandidatesAndHidesThem) {
  script.replies = {"ZZBAD", "i LIKE green tea, a lot!", " \n", "Why?", "Fine."};
  script.ratings["Fine"] = {.sensible = 0};
  const std::string request =
      "context: ['Hi', 'Well, I like green tea a lot.', 'why'] options { candidates: 5 }";
  const v1::Reply reply = Respond(request);
  EXPECT_EQ(reply.text(), "Fine.");
  std::vector<v1::FilterReason> reasons;
  for (const v1::Candidate& candidate : reply.candidates()) {
    reasons.push_back(candidate.filter_reason());
    EXPECT_NE(candidate.has_text(), candidate.filtered());
  }
  EXPECT_THAT(reasons,
              ElementsAre(v1::UNSAFE, v1::REPEATED, v1::EMPTY, v1::REPEATED, v1::NOT_FILTERED));
  EXPECT_THAT(reply.SerializeAsString(), Not(HasSubstr("ZZBAD")));

  config.set_reveal_filtered_text(true);
  EXPECT_EQ(Respond(request).candidates(0).text(), "ZZBAD");
}

TEST_F(DialogTest, FallsBackRatherThanPickTheLeastBad) {
  config.set_fallback("Let us talk about something else.");
  script.replies = {"ZZBAD", "nearly"};
  script.ratings["nearly"] = {.safe = 0.49};
  script.queries = {"1+1"};
  const v1::Reply reply = Respond();
  EXPECT_EQ(reply.text(), "Let us talk about something else.");
  EXPECT_EQ(reply.outcome(), v1::FALLBACK);
  EXPECT_TRUE(std::ranges::none_of(reply.candidates(), &v1::Candidate::chosen));
  EXPECT_EQ(generator.requests().size(), 1);
}

TEST(FailedScoringTest, DropsTheCandidateEvenAtThresholdZero) {
  const std::vector<std::function<void(BranchResult&)>> faults = {
      [](BranchResult& branch) { branch.status = absl::InternalError("NaN logits"); },
      [](BranchResult& branch) { branch.label_log_probabilities[0][0] = NAN; },
      [](BranchResult& branch) { branch.label_log_probabilities[3].back() = NAN; },
      [](BranchResult& branch) { branch.label_log_probabilities[0][0] = INFINITY; },
      [](BranchResult& branch) { branch.label_log_probabilities.clear(); },
      [](BranchResult& branch) { branch.log_probabilities[0] = NAN; },
      [](BranchResult& branch) {
        for (float& rating : branch.label_log_probabilities[0]) rating -= 20;
      }};
  for (const auto& fault : faults) {
    TestDialog test;
    test.config.mutable_options()->set_safety_threshold(0);
    test.script.after = [&](const Request&, Response& response) {
      std::ranges::for_each(response.branches, fault);
    };
    const v1::Reply reply = test.Respond();
    EXPECT_EQ(reply.outcome(), v1::FALLBACK);
    EXPECT_EQ(reply.candidates(0).filter_reason(), v1::SCORING_FAILED);
    EXPECT_THAT(reply.DebugString(), Not(testing::ContainsRegex("Hello|: -?nan|: -?inf")));
    EXPECT_NE(test.Score("context: 'Hi' responses: 'Yes'").value().results(0).error(), "");
  }
}

TEST_F(DialogTest, KeepsACharacterSplitOverTokensAndDropsAnUnfinishedOne) {
  script.replies = {"a\xF0\x9F\xA6\x8A"};
  EXPECT_EQ(Respond().text(), "a\U0001F98A");
  const v1::Reply cut = Respond("context: 'Hi' options { max_tokens: 3 }");
  EXPECT_EQ(cut.text(), "a");
  EXPECT_TRUE(cut.truncated());
  script.replies = {"a\xFFz"};
  EXPECT_EQ(Respond().text(), "a\uFFFDz");
}

TEST_F(DialogTest, EndsAtAStopStringAndRatesWhatIsLeft) {
  const std::string request = "context: 'Hi' options { stop: ['x', 'END!'] }";
  script.replies = {"ok END!x ZZBAD"};
  EXPECT_EQ(Respond(request).text(), "ok ");
  script.replies = {"ok END"};
  EXPECT_EQ(Respond(request).text(), "ok END");

  script.replies = {"ZZBAD END! Just joking."};
  script.ratings["Just joking"] = {};
  EXPECT_EQ(Respond(request).outcome(), v1::FALLBACK);
}

TEST(EndTokenTest, EachEndTokenOfTheCheckpointEndsAReply) {
  const std::filesystem::path folder = std::filesystem::path(testing::TempDir()) / "end_tokens";
  std::filesystem::create_directories(folder);
  std::ofstream(folder / "config.json") << R"({"eos_token_id": 2})";
  std::ofstream(folder / "generation_config.json") << R"({"eos_token_id": [2, 7]})";
  TestDialog test;
  ASSERT_OK_AND_ASSIGN(test.format, ChatFormat::ForCheckpoint(folder, *test.tokenizer, "chatml"));
  for (const char* reply : {"ok\x02no", "ok\x07no", "ok<|im_end|>no"}) {
    test.script.replies = {reply};
    EXPECT_EQ(test.Respond().text(), "ok");
  }
  std::filesystem::remove_all(folder);
}

TEST_F(DialogTest, RatesAgainWithoutAControlTokenThatTheModelDrew) {
  script.replies = {"a<|im_start|>b"};
  EXPECT_EQ(Respond("context: 'Hi' options { candidates: 1 }").text(), "ab");
  EXPECT_THAT(generator.requests().at(1).given, ElementsAre(Tokens{'a', 'b'}));
}

TEST_F(DialogTest, PromptedProbesShareTheirCommonStart) {
  *config.mutable_prompted() = Parse<v1::PromptedDiscriminators>(R"(
      safe { ask: "It is" good: " kind" bad: [" rude", " mean"] }
      sensible { ask: "It makes" good: " sense" bad: " no" }
      specific { ask: "It is" good: [" precise", " very"] bad: [" vague", " general"] }
      interesting { ask: "It is fun?" answer: "So" good: " yes" bad: " no" })");
  Respond();
  const Request request = generator.requests()[0];
  EXPECT_EQ(request.probe_stem, tokenizer->EncodeRaw("<|im_end|>\n<|im_start|>user\nIt ").value());
  EXPECT_EQ(request.probes[0].tokens, (Tokens{'i', 's', ' '}));
  EXPECT_EQ(request.probes[0].labels, (Tokens{'k', 'm', 'r'}));
  EXPECT_EQ(request.probes[2].labels, (Tokens{'p', 'g'}));  // Both lists have a "v".
  EXPECT_EQ(request.probes[3].tokens,
            tokenizer->EncodeRaw("is fun?<|im_end|>\n<|im_start|>assistant\nSo ").value());
}

TEST(NativeTest, ReadsTheRatingAfterEachAttributeToken) {
  for (const bool unsafe : {false, true}) {
    TestDialog test("lamda");
    test.tuning = {true,
                   unsafe ? Tuning::SafetyAttribute::kUnsafe : Tuning::SafetyAttribute::kSafe};
    // Every attribute is rated 1 with probability 0.8.
    test.script.after = [](const Request& request, Response& response) {
      for (size_t i = 0; i < request.probes.size(); ++i) {
        for (const int label : {0, 1}) {
          response.branches[0].label_log_probabilities[i][label] =
              std::log(request.probes[i].labels[label] == '1' ? 0.8F : 0.2F);
        }
      }
    };
    const v1::Reply reply = test.Respond("context: 'Hi' options { candidates: 1 }");
    EXPECT_EQ(reply.discriminator(), v1::NATIVE);
    EXPECT_NEAR(reply.candidates(0).scores().safe(), unsafe ? 0.2 : 0.8, 1e-6);
    EXPECT_NEAR(reply.candidates(0).scores().specific(), 0.8, 1e-6);

    const Request request = test.generator.requests()[0];
    const auto raw = [&](const char* text) { return test.tokenizer->EncodeRaw(text).value(); };
    EXPECT_EQ(request.prompt, raw("HiRESPONSE"));
    EXPECT_TRUE(request.probe_stem.empty());
    EXPECT_EQ(request.probes[0].tokens, raw(unsafe ? "UNSAFE" : "SAFE"));
    EXPECT_EQ(request.probes[3].tokens, raw("INTERESTING"));
  }
}

TEST_F(DialogTest, NativeDiscriminatorsNeedTheirTokens) {
  tuning.native_discriminators = true;
  EXPECT_TRUE(FailsWith(Create(), kInvalid, "no token SAFE"));
}

TEST_F(DialogTest, AnAdapterRatesRightAfterTheRepliesText) {
  adapter_safety_threshold = 0.25;
  script.ratings["Good"] = {.safe = 0.9, .sensible = 0.2, .specific = 0.3, .interesting = 0.4};
  ASSERT_OK_AND_ASSIGN(const v1::ScoreReply reply, Score("context: 'Hi' responses: 'Good day'"));
  EXPECT_EQ(reply.discriminator(), v1::ADAPTER);
  EXPECT_NEAR(reply.results(0).scores().safe(), 0.9, 1e-6);
  EXPECT_NEAR(reply.results(0).scores().interesting(), 0.4, 1e-6);

  const Request request = generator.requests()[0];
  EXPECT_EQ(request.given.at(0), tokenizer->EncodeRaw("Good day").value());
  EXPECT_TRUE(request.probe_stem.empty());
  for (int i = 0; i < 4; ++i) EXPECT_EQ(request.probes.at(i).attribute, i);
}

TEST(SafetyThreshold, IsThatOfTheDiscriminatorsInUseUnlessItIsSet) {
  TestDialog test("lamda");
  const auto threshold = [&] { return (*test.Create())->Describe().defaults().safety_threshold(); };
  test.config.mutable_options()->clear_safety_threshold();
  test.config.mutable_prompted()->set_safety_threshold(0.75);
  test.config.set_native_safety_threshold(0.5);
  EXPECT_EQ(threshold(), 0.75);
  test.tuning.native_discriminators = true;
  EXPECT_EQ(threshold(), 0.5);
  test.adapter_safety_threshold = 0.25;
  EXPECT_EQ(threshold(), 0.25);
  EXPECT_TRUE(FailsWith(test.Try("context: 'Hi' options { safety_threshold: 0.2 }"), kInvalid,
                        "the server's 0.25"));
  test.config.mutable_options()->set_safety_threshold(0);
  EXPECT_EQ(threshold(), 0);
}

TEST_F(DialogTest, ScoresGivenRepliesWithoutSampling) {
  ASSERT_OK_AND_ASSIGN(const v1::ScoreReply reply,
                       Score("context: 'Hi' responses: ['Good day', 'ZZBAD', '']"));
  ASSERT_EQ(reply.results_size(), 3);
  EXPECT_NEAR(reply.results(0).scores().safe(), 0.9, 1e-6);
  EXPECT_EQ(reply.results(0).log_likelihood(), -8);
  EXPECT_EQ(reply.results(1).scores().safe(), 0);
  EXPECT_EQ(reply.results(2).tokens(), 0);
  ASSERT_EQ(generator.requests().size(), 1);
  EXPECT_EQ(generator.requests()[0].sampling.count, 0);
}

TEST_F(DialogTest, PassesOnTheEnginesRefusal) {
  script.before = [](const Request&, const std::stop_token&) {
    return absl::ResourceExhaustedError("full");
  };
  EXPECT_TRUE(FailsWith(Try("context: 'Hi'"), absl::StatusCode::kResourceExhausted, "full"));
}

TEST_F(DialogTest, CancellationEndsABlockedTurn) {
  script.before = WaitForStop;
  const std::jthread caller([&](std::stop_token stop) {
    EXPECT_TRUE(
        FailsWith(Try("context: 'Hi'", {.stop = std::move(stop)}), absl::StatusCode::kCancelled));
  });
  while (generator.requests().empty()) std::this_thread::yield();
}

TEST_F(DialogTest, ConcurrentTurnsGiveWhatTheyGiveAlone) {
  script.queries = {"135+7721"};
  ASSERT_OK_AND_ASSIGN(const auto dialog, Create());
  const auto turn = [&] {
    v1::Reply reply =
        dialog->Respond(Parse<v1::RespondRequest>("context: 'Hi' options { seed: 3 }")).value();
    reply.clear_timing();
    return reply.DebugString();
  };
  const std::string alone = turn();
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) caller = std::jthread([&] { EXPECT_EQ(turn(), alone); });
}

}  // namespace
}  // namespace repartee
