#include "src/toolset/translator/translator.h"

#include <atomic>
#include <future>
#include <latch>
#include <random>

#include "absl/strings/str_cat.h"
#include "src/text/utf8.h"
#include "tests/status_matchers.h"

namespace repartee {
namespace {

using absl::StatusCode;
using translator::Model;

// Shows each input in brackets.
class EchoModel final : public Model {
 public:
  absl::StatusOr<std::vector<std::string>> Translate(const translator::Prompt& prompt,
                                                     std::span<const std::string> sentences,
                                                     const std::stop_token&) override {
    EXPECT_EQ(++callers_, 1);
    std::vector<std::string> inputs;
    for (const std::string& sentence : sentences) {
      inputs.push_back(absl::StrCat("[", prompt.before, sentence, prompt.after, "]"));
      std::this_thread::yield();
    }
    --callers_;
    return inputs;
  }

 private:
  std::atomic<int> callers_ = 0;
};

class TranslatorTest : public testing::Test {
 protected:
  absl::StatusOr<std::string> Ask(const std::string& query, const std::stop_token& stop = {}) {
    std::call_once(created_, [this] { translator_ = Translator::Create(options_).value(); });
    ASSIGN_OR_RETURN(const std::vector<ToolResult> results, translator_->Query(query, stop));
    return results.empty() ? "" : results[0].text;
  }
  std::string Answer(const std::string& query) { return Ask(query).value_or("error"); }

  std::atomic<int> loads_ = 0;
  std::function<absl::Status(const std::stop_token&)> on_load_ = [](const std::stop_token&) {
    return absl::OkStatus();
  };
  TranslatorOptions options_ = {
      .prompt = "{source_code}>{target_code} {text}",
      .sources = {"English", "german"},
      .targets = {"French", "German", "English", "Chinese", "Low German:nds"},
      .load = [this](const std::stop_token& stop) -> absl::StatusOr<std::unique_ptr<Model>> {
        ++loads_;
        RETURN_IF_ERROR(on_load_(stop));
        return std::make_unique<EchoModel>();
      }};
  std::once_flag created_;
  std::unique_ptr<Translator> translator_;
};

TEST_F(TranslatorTest, UnderstandsUsualPhrasings) {
  for (const char* query :
       {"good day in French", " good day  IN FRENCH? ", "\"good day\" in French",
        "translate good day to French", "Please translate 'good day' into French.",
        "Can you translate the phrase “good day” to French for me?",
        "translate to French: good day", "Translate this sentence into French: \"good day\"",
        "translate English to French: good day", "translate good day from English to French",
        "good day from English to French", "How do you say good day in French?",
        "how to say «good day» in french", "What's good day in French?",
        "what is the French for good day?", "French word for good day",
        "French word for good day is salut", "good day into French",
        "French translation of good day"}) {
    EXPECT_EQ(Answer(query), "[en>fr good day]") << query;
  }
  EXPECT_EQ(Answer("I live in Paris in German"), "[en>de I live in Paris]");
  EXPECT_EQ(Answer("translate I speak in French to German"), "[en>de I speak in French]");
  EXPECT_EQ(Answer("'it is written' in French"), "[en>fr it is written]");
  EXPECT_EQ(Answer("translate Hund from German to English"), "[de>en Hund]");
  EXPECT_EQ(Answer("tea in Mandarin"), "[en>zh tea]");
  EXPECT_EQ(Answer("tea in Low German"), "[en>nds tea]");
  EXPECT_EQ(Answer("{target} {text} in French"), "[en>fr {target} {text}]");
  EXPECT_EQ(loads_, 1);
}

TEST_F(TranslatorTest, LoadsNothingForOtherQueries) {
  for (const char* query :
       {"", "135+7721", "3 kg in lb", "what happened in French history", "in French", "French",
        "books written in French", "Is the manual available in German?", "weather in France",
        "how many genders are there in German", "translate DNA to protein", "French for beginners",
        "introduction to German", "what does yield mean in Python", "\"\" in French", "\xff\xfe"}) {
    EXPECT_EQ(Answer(query), "") << query;
  }
  EXPECT_EQ(loads_, 0);
}

TEST_F(TranslatorTest, RefusesWithoutLoading) {
  EXPECT_TRUE(FailsWith(Ask("hello in Japanese"), StatusCode::kUnimplemented,
                        "does not translate into Japanese, only into French, German"));
  EXPECT_TRUE(FailsWith(Ask("translate hello to Klingon"), StatusCode::kUnimplemented, "Klingon"));
  EXPECT_TRUE(FailsWith(Ask("translate hola from Spanish to French"), StatusCode::kUnimplemented,
                        "from Spanish"));
  EXPECT_TRUE(FailsWith(Ask("Hund in English"), StatusCode::kInvalidArgument, "from LANGUAGE"));
  const std::string longest(Translator::kMaxTextBytes, 'a');
  EXPECT_TRUE(FailsWith(Ask(longest + "a in French"), StatusCode::kOutOfRange, "limit is 2000"));
  EXPECT_EQ(loads_, 0);
  EXPECT_OK(Ask(longest + " in French"));
}

TEST_F(TranslatorTest, NeedsNoSourceThatThePromptLeavesOut) {
  options_.prompt = "<2{target_code}> {text} ({target})";
  EXPECT_EQ(Answer("What does Hund mean in English?"), "[<2en> Hund (English)]");
}

TEST_F(TranslatorTest, TranslatesEverySentenceInOrder) {
  options_.prompt = "{text}";
  EXPECT_EQ(Answer("I have 11. she has 22!  \"Mr. J. Doe has 3.3 in the UK.\" Yes\r\nno in French"),
            "[I have 11.] [she has 22!] [\"Mr. J. Doe has 3.3 in the UK.\"] [Yes] [no]");
}

TEST_F(TranslatorTest, GivesValidTextForAnyBytes) {
  const std::vector<std::string> pieces = {"translate ", " in ", " to ", "French", "\"", ". ", "\n",
                                           "\xc3",       "é",    "say ", "{text}", " ",  "?"};
  std::mt19937 random(1);
  for (int trial = 0; trial < 500; ++trial) {
    std::string query;
    for (int i = random() % 8; i > 0; --i) query += pieces[random() % pieces.size()];
    EXPECT_TRUE(IsValidUtf8(Answer(query + " in French"))) << query;
  }
}

TEST_F(TranslatorTest, NamesABadOption) {
  options_.targets = {"Frnech"};
  EXPECT_TRUE(FailsWith(Translator::Create(options_), StatusCode::kInvalidArgument,
                        "translator.targets: \"Frnech\""));
  options_.prompt = "translate";
  EXPECT_TRUE(FailsWith(Translator::Create(options_), StatusCode::kInvalidArgument, "{text}"));
}

TEST_F(TranslatorTest, TriesAgainAfterAFailureToLoad) {
  on_load_ = [this](const std::stop_token&) {
    return loads_ == 1 ? absl::UnavailableError("no network") : absl::OkStatus();
  };
  EXPECT_TRUE(FailsWith(Ask("tea in French"), StatusCode::kUnavailable, "no network"));
  EXPECT_EQ(Answer("tea in French"), "[en>fr tea]");
}

TEST_F(TranslatorTest, AStoppedQueryLeavesTheLoadToOthers) {
  std::stop_source stop;
  std::latch finish(1);
  on_load_ = [&](const std::stop_token&) {
    stop.request_stop();
    finish.wait();
    return absl::OkStatus();
  };
  EXPECT_TRUE(FailsWith(Ask("tea in French", stop.get_token()), StatusCode::kCancelled));
  std::vector<std::future<std::string>> answers(8);
  for (int i = 0; i < 8; ++i) {
    answers[i] =
        std::async(std::launch::async, [this, i] { return Answer(absl::StrCat(i, " in French")); });
  }
  finish.count_down();
  for (int i = 0; i < 8; ++i) EXPECT_EQ(answers[i].get(), absl::StrCat("[en>fr ", i, "]"));
  EXPECT_EQ(loads_, 1);
}

TEST_F(TranslatorTest, StopsALoadWhenDestroyed) {
  std::stop_source stop;
  bool ended = false;
  on_load_ = [&](const std::stop_token& closing) {
    stop.request_stop();
    while (!closing.stop_requested()) std::this_thread::yield();
    ended = true;
    return absl::CancelledError();
  };
  EXPECT_TRUE(FailsWith(Ask("tea in French", stop.get_token()), StatusCode::kCancelled));
  translator_.reset();
  EXPECT_TRUE(ended);
}

}  // namespace
}  // namespace repartee
