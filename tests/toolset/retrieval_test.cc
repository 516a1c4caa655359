#include <cmath>
#include <random>
#include <thread>

#include "src/text/utf8.h"
#include "src/toolset/calculator/calculator.h"
#include "src/toolset/retrieval/index_format.h"
#include "src/toolset/retrieval/ranking.h"
#include "src/toolset/toolset.h"
#include "tests/toolset/index_fixture.h"

namespace repartee {
namespace {

using absl::StatusCode;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

auto Titled(const std::string& title) { return Field(&ToolResult::title, title); }
auto From(const std::string& tool) { return Field(&ToolResult::tool, tool); }

class Retrieving : public IndexFixture {
 protected:
  void SetUp() override {
    IndexFixture::SetUp();
    Write("Everest.txt", "Its summit was first climbed in 1953.");
    Write("K2.txt", "K-2 is steeper, and fewer people have climbed it.");
    Write("Café.txt", "The Who played here 10 times.");
    ASSERT_OK(Build(docs_));
  }

  Toolset BothTools() const {
    return Toolset({std::make_shared<Calculator>(), Retrieval::Create({index_}).value()});
  }
};

TEST_F(Retrieving, MatchesAnyWordByItsStem) {
  EXPECT_THAT(Search("summit tallest"), ElementsAre(Titled("Everest")));
  EXPECT_THAT(Search("CLIMBING the summits"), ElementsAre(Titled("Everest"), Titled("K2")));
  EXPECT_THAT(Search("cafe"), ElementsAre(Titled("Café")));
  EXPECT_THAT(Search("the who"), ElementsAre(Titled("Café")));
  EXPECT_THAT(Search("what is the giraffe"), IsEmpty());
}

TEST_F(Retrieving, RanksAsFts5Does) {
  std::mt19937 random(1);
  const auto words = [&](size_t count, const std::string& separator) {
    std::string text;
    while (count-- > 0) {
      const int rank = std::exp((random() % 1000) / 160.0);  // Zipf's law.
      text += "w" + std::to_string(rank) + (count > 0 ? separator : "");
    }
    return text;
  };
  for (const int rows : {300, 700}) {  // The second replaces the first.
    std::string table = "title,text\n";
    for (int i = 0; i < rows; ++i)
      table += words(1 + random() % 3, " ") + "," + words(1 + random() % 300, " ") + "\n";
    ASSERT_OK(Build(Write("random.csv", table)));
  }
  for (int trial = 0; trial < 100; ++trial) {
    ASSERT_OK_AND_ASSIGN(retrieval::Database index, retrieval::OpenIndex(index_));
    const std::string query = words(1 + trial % 6, " OR ");
    ASSERT_OK_AND_ASSIGN(
        retrieval::Statement row,
        index.Prepare("SELECT rowid FROM search(?) ORDER BY bm25(search, 2, 1), rowid LIMIT 5"));
    std::vector<int64_t> expected;
    for (auto more = row.Start({query}); more.value(); more = row.NextRow())
      expected.push_back(row.Integer(0));
    ASSERT_EQ(retrieval::RankPassages(index, {query, 5}).value(), expected) << query;
  }
}

TEST_F(Retrieving, TakesQuerySyntaxAsText) {
  EXPECT_THAT(Search("who's climbed K-2?"), ElementsAre(Titled("K2"), Titled("Everest")));
  EXPECT_THAT(Search("title:summit NOT \"1953"), ElementsAre(Titled("Everest")));
  EXPECT_THAT(Search("AND"), ElementsAre(Titled("K2")));
  for (const char* query : {"C++", "title:x", "\"", "NEAR(", "*", "", "^-", "\xff", "\xcc\x81"}) {
    EXPECT_THAT(Search(query), IsEmpty()) << query;
  }
}

TEST_F(Retrieving, ShowsTheSentencesThatMatch) {
  std::string filler;
  while (filler.size() < 700) filler += "Nothing happens here. ";
  ASSERT_OK(Build(Write("long.txt", filler + "The yak carries loads. " + filler)));
  const std::vector<ToolResult> results = Search("what do yaks carry", 50);
  ASSERT_EQ(results.size(), 1);
  EXPECT_EQ(results[0].text, "Nothing happens here. The yak carries loads.");
}

TEST_F(Retrieving, GivesValidUtf8AtEverySnippetLimit) {
  ASSERT_OK(Build(Write("bad\xff.txt", "éééééé\xff🦊🦊 yak")));
  for (int limit = 1; limit < 30; ++limit) {
    const std::vector<ToolResult> results = Search("yak", limit);
    ASSERT_EQ(results.size(), 1);
    EXPECT_LE(results[0].text.size(), limit);
    EXPECT_TRUE(IsValidUtf8(results[0].text) && IsValidUtf8(results[0].title + results[0].url));
  }
}

TEST_F(Retrieving, StopsAtItsLimits) {
  std::string rows;
  for (int i = 0; i < 5000; ++i) rows += "{\"text\": \"yak\"}\n";
  ASSERT_OK(Build(Write("herd.jsonl", rows)));
  EXPECT_EQ(Search("yak").size(), 5);
  ASSERT_OK_AND_ASSIGN(const auto hurried,
                       Retrieval::Create({.index = index_, .time_limit = absl::ZeroDuration()}));
  EXPECT_TRUE(FailsWith(hurried->Query("yak", {}), StatusCode::kDeadlineExceeded));
  EXPECT_TRUE(
      FailsWith(hurried->Query(std::string(4001, 'x'), {}), StatusCode::kOutOfRange, "4000"));
}

TEST_F(Retrieving, AnswersManyThreadsThroughUpdates) {
  const Toolset toolset = BothTools();
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&](const std::stop_token& stop) {
      do {
        ASSERT_THAT(toolset.Query("summit").results, ElementsAre(Titled("Everest")));
      } while (!stop.stop_requested());
    });
  }
  for (int i = 0; i < 5; ++i) ASSERT_OK(Build(Write("news.txt", "yak " + std::to_string(i))));
  EXPECT_THAT(toolset.Query("yak").results, ElementsAre(Field(&ToolResult::text, "yak 4")));
}

TEST_F(Retrieving, ComesAfterTheCalculatorAndOutlivesItsFailure) {
  const Toolset toolset = BothTools();
  EXPECT_THAT(toolset.Query("1953 + 70").results,
              ElementsAre(From("calculator"), From("retrieval")));

  const ToolsetReply reply = toolset.Query("1953 / 0");
  EXPECT_THAT(reply.results, ElementsAre(From("retrieval")));
  EXPECT_THAT(reply.failures,
              ElementsAre(absl::InvalidArgumentError("calculator: division by zero")));
}

TEST_F(Retrieving, ReportsAMissingOrDamagedIndex) {
  EXPECT_TRUE(FailsWith(Retrieval::Create({folder_ / "absent"}), StatusCode::kNotFound, "absent"));
  const Toolset toolset = BothTools();
  std::filesystem::resize_file(index_, 5000);
  const ToolsetReply reply = toolset.Query("1 + 1");
  EXPECT_THAT(reply.results, ElementsAre(From("calculator")));
  ASSERT_EQ(reply.failures.size(), 1);
  EXPECT_THAT(std::string(reply.failures[0].message()), HasSubstr("damaged"));
}

}  // namespace
}  // namespace repartee
