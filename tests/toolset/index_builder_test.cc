#include <csignal>
#include <random>

#include "src/base/files.h"
#include "src/text/utf8.h"
#include "src/toolset/retrieval/database.h"
#include "src/toolset/retrieval/passage.h"
#include "tests/toolset/index_fixture.h"

namespace repartee {
namespace {

namespace fs = std::filesystem;
using absl::StatusCode;
using retrieval::Database;
using testing::ElementsAre;
using testing::IsEmpty;
using IndexBuilder = IndexFixture;

TEST_F(IndexBuilder, ReadsJsonLinesAsPeopleSaveThem) {
  Write("rows.JSONL",
        "\xef\xbb\xbf{\"id\":7,\"Title\":\"A\",\"URL\":\"u\",\"Text\":\"apple\"}\r\n\r\n  \r"
        R"({"title":null,"extra":{"text":[1,true]},"text":"banana\n\u001b[1m split"})");
  ASSERT_OK(Build(docs_));
  EXPECT_THAT(Find("apple"), ElementsAre("A|u|apple"));
  EXPECT_THAT(Find("banana"), ElementsAre("rows|rows.JSONL|banana split"));
}

TEST_F(IndexBuilder, NamesTheFileAndLineOfABadRow) {
  const std::pair<std::string, std::string> cases[] = {
      {R"({"text": "cut)", "not valid JSON"},
      {R"({"words": "x"})", "the row has none of text, content"},
      {"{\"text\": \"\xe9\"}", "the row is not valid UTF-8"},
      {R"({"text": ["x"]})", "\"text\" must be a string"},
      {R"({"text": "x", "TEXT": "y"})", "\"text\" is given twice"},
      {R"([{"text": "x"}])", "each line must hold one JSON object"},
      {R"({"x": )" + std::string(100'000, '[') + std::string(100'000, ']') + "}",
       "the row is nested too deeply"},
      {std::string("{\0", 2), "found a NUL byte"}};
  for (const auto& [row, cause] : cases) {
    EXPECT_TRUE(FailsWith(Build(Write("rows.jsonl", "{\"text\":\"fine\"}\n\n" + row + "\n")),
                          StatusCode::kInvalidArgument, "rows.jsonl:3: " + cause));
  }
  EXPECT_TRUE(FailsWith(Build(Write("long.txt", std::string((16 << 20) + 1, 'x'))),
                        StatusCode::kOutOfRange, "long.txt:1: the line is over 16 MiB"));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_), {}), 1) << "no index and no draft";
}

TEST_F(IndexBuilder, SplitsMarkdownAtHeadings) {
  Write("guide/tea.md",
        "---\ntitle: \"Tea\"\ntags: hidden\n---\nA *hot* [drink](https://example.com/hidden).\n\n"
        "Brewing\n-------\nBoil water &amp;\nwait.<!-- hidden -->\n\n```\n# kettle\n```\n"
        "# Coffee\n<p class=\"hidden\">Roasted beans</p>\n");
  ASSERT_OK(Build(docs_));
  EXPECT_THAT(Find("drink"), ElementsAre("Tea|guide/tea.md|A hot drink."));
  EXPECT_THAT(Find("kettle"), ElementsAre("Tea: Brewing|guide/tea.md|Boil water & wait. # kettle"));
  EXPECT_THAT(Find("beans"), ElementsAre("Coffee|guide/tea.md|Roasted beans"));
  EXPECT_THAT(Find("hidden"), IsEmpty());
}

TEST_F(IndexBuilder, ReadsTablesAsPeopleSaveThem) {
  Write("faq.CSV",
        "\xef\xbb\xbfOur questions;;\r\n\r\n Question ;Answer;Link\r\n;;\r\n"
        "Fruit?;\"An apple; or a\r\n\"\"pear\"\"\";https://example.com/1\r\nUnanswered?;;\r\n");
  Write("rows.tsv", "id\ttext\n7\tbanana, split\n");
  const fs::path budget = Write("budget.csv", "id,cost\ncherry,3\n");
  ASSERT_OK_AND_ASSIGN(const IndexSummary summary, Build(docs_));
  EXPECT_EQ(summary.passages_total, 2);
  EXPECT_THAT(Find("apple"), ElementsAre("Fruit?|https://example.com/1|An apple; or a \"pear\""));
  EXPECT_THAT(Find("banana"), ElementsAre("rows|rows.tsv|banana, split"));
  EXPECT_THAT(summary.skipped, ElementsAre(budget));
  EXPECT_TRUE(FailsWith(Build(budget), StatusCode::kInvalidArgument, "text, content"));
  EXPECT_TRUE(FailsWith(Build(Write("bad.csv", "title,text\nA,b\nA,b,c\n")),
                        StatusCode::kInvalidArgument, "bad.csv:3: the row has 3 cells"));
}

TEST_F(IndexBuilder, ReadsWhatAPageShows) {
  Write("shop.HTM", R"(<!DOCTYPE html><!-- saved from url=(0024)https://example.com/shop -->
      <TITLE>Tea &amp; more</TITLE><style>p { unseen: 0 }</style>
      <script>if (a < b) write("<p>unseen</p></div> unseen")</script>
      <nav><ul><li>unseen<li><a href=x>unseen</a></ul></nav>
      <h1>Tea</h1><p>A <b>h</b><i>ot</i> <b>café</b> drink.<p>Two&nbsp;cups<br>a day<!-- unseen -->
      <h2><div>Prices</div></h2><table><tr><td>Oolong<td>3 &euro;<tr><td>Tin<td>10<sup>2</sup></table>
      <div hidden>Folded</div>)");
  Write("shop_files/frame.html", "unseen");
  Write("shop.html", "");
  ASSERT_OK(Build(docs_));
  EXPECT_THAT(Find("drink"),
              ElementsAre("Tea & more|https://example.com/shop|A hot café drink. Two cups a day"));
  EXPECT_THAT(
      Find("oolong"),
      ElementsAre("Tea & more: Prices|https://example.com/shop|Oolong | 3 € Tin | 10^2 Folded"));
  EXPECT_THAT(Find("unseen"), IsEmpty());
}

TEST_F(IndexBuilder, ReadsAPageInItsEncodingAndRefusesOneTooDeep) {
  Write("word.html",
        "<meta http-equiv=Content-Type content='text/html; charset=windows-1252'>"
        "<link rel=canonical href=https://example.com/w><p>apple \x93n\xe9\x94");
  Write("converted.html", "\xef\xbb\xbf<meta charset=iso-8859-1><p>banana né");
  std::string wide = "\xff\xfe";
  for (const char c : std::string("<html><meta charset=utf-8><p>cherry n\xe9")) wide += {c, '\0'};
  Write("wide.html", wide);
  ASSERT_OK(Build(docs_));
  EXPECT_THAT(Find("apple"), ElementsAre("word|https://example.com/w|apple “né”"));
  EXPECT_THAT(Find("banana"), ElementsAre("converted|converted.html|banana né"));
  EXPECT_THAT(Find("cherry"), ElementsAre("wide|wide.html|cherry né"));
  std::string deep;
  for (int i = 0; i < 100'000; ++i) deep += "<div>";
  EXPECT_TRUE(FailsWith(Build(Write("deep.html", deep)), StatusCode::kOutOfRange, "deep.html"));
}

TEST(PassageSplitter, KeepsEveryWordInPassagesOfBoundedSize) {
  const std::string words[] = {"a", "The", "café", "end.", "Why?", "U.S.", std::string(90, 'x')};
  std::mt19937 random(1);
  for (int trial = 0; trial < 50; ++trial) {
    std::string written;
    std::string read;
    retrieval::PassageSplitter splitter([&](const retrieval::Passage& passage) {
      EXPECT_LE(passage.text.size(), retrieval::PassageSplitter::kMaxBytes);
      EXPECT_TRUE(IsValidUtf8(passage.text));
      read += passage.text + " ";
      return absl::OkStatus();
    });
    for (int lines = 0; lines < 30; ++lines) {
      std::string line;
      for (int n = random() % (2 << trial % 9); n > 0; --n) line += words[random() % 7] + " ";
      written += line;
      ASSERT_OK(splitter.AddText(line));
      if (random() % 3 == 0) {
        ASSERT_OK(splitter.EndParagraph());
      }
    }
    ASSERT_OK(splitter.EndSection());
    ASSERT_EQ(read, written);
  }
}

TEST_F(IndexBuilder, SkipsOrRefusesOtherKindsByName) {
  const fs::path slides = Write("slides.pdf", "cherry");
  EXPECT_TRUE(FailsWith(Build(slides), StatusCode::kInvalidArgument, "slides.pdf"));
  EXPECT_TRUE(FailsWith(Build(docs_), StatusCode::kInvalidArgument, "no text to index"));
  EXPECT_TRUE(FailsWith(Build(docs_ / "absent.md"), StatusCode::kNotFound, "absent.md"));
  Write("notes.txt", "apple");
  Write(".private/notes.txt", "cherry");
  fs::create_directory_symlink(docs_, docs_ / "loop");
  ASSERT_OK_AND_ASSIGN(const IndexSummary summary, Build(docs_));
  EXPECT_THAT(summary.skipped, ElementsAre(docs_ / "loop", slides));
  EXPECT_THAT(Find("apple cherry"), ElementsAre("notes|notes.txt|apple"));
}

TEST_F(IndexBuilder, UpdatesOnlyWhatChanged) {
  Write("kept.txt", "apple");
  Write("changed.txt", "banana");
  const fs::path deleted = Write("deleted.txt", "cherry");
  ASSERT_OK(Build(docs_));
  ASSERT_OK(Build(Write("../other.txt", "damson")));
  fs::permissions(index_, fs::perms::owner_read | fs::perms::owner_write);

  Write("changed.txt", "quince");
  fs::remove(deleted);
  fs::remove(folder_ / "other.txt");
  ASSERT_OK_AND_ASSIGN(const IndexSummary summary, Build(docs_ / "." / ""));
  EXPECT_EQ(summary.files_read, 1);
  EXPECT_EQ(summary.files_unchanged, 1);
  EXPECT_EQ(summary.files_removed, 1);
  EXPECT_EQ(summary.passages_total, 3);
  EXPECT_THAT(Find("banana cherry"), IsEmpty());
  EXPECT_EQ(Find("apple quince damson").size(), 3);
  EXPECT_EQ(fs::status(index_).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  ASSERT_OK_AND_ASSIGN(Database database, Database::Open(index_, Database::kWrite));
  EXPECT_OK(database.Execute("INSERT INTO search(search, rank) VALUES('integrity-check', 1)"));
}

TEST_F(IndexBuilder, DoesNotDuplicateAMovedFolder) {
  Write("notes.txt", "apple");
  ASSERT_OK(Build(docs_));
  fs::rename(docs_, folder_ / "moved");
  ASSERT_OK(Build(folder_ / "moved"));
  EXPECT_EQ(Find("apple").size(), 1);
}

TEST_F(IndexBuilder, LeavesTheOldIndexWholeAfterAKillOrAnError) {
  Write("a.txt", "apple");
  ASSERT_OK(Build(docs_));
  const auto before = ReadFile(index_);
  Write("a.txt", "banana");
  const auto die = [](const IndexProgress&) { raise(SIGKILL); };
  EXPECT_EXIT(BuildIndex({&docs_, 1}, index_, die).IgnoreError(), testing::KilledBySignal(SIGKILL),
              "");
  EXPECT_EQ(ReadFile(index_), before);

  const fs::path bad = Write("b.jsonl", "{");
  EXPECT_FALSE(Build(docs_).ok());
  EXPECT_EQ(ReadFile(index_), before);

  fs::remove(bad);
  ASSERT_OK(Build(docs_));
  EXPECT_THAT(Find("apple banana"), ElementsAre("a|a.txt|banana"));
}

TEST_F(IndexBuilder, ServesTheOldIndexAndRefusesASecondWriterMeanwhile) {
  ASSERT_OK(Build(Write("a.txt", "apple")));
  std::string text;
  while (text.size() < 2'500'000) text += "A banana is a long yellow berry.\n\n";
  Write("a.txt", text);
  std::vector<IndexProgress> reports;
  ASSERT_OK(BuildIndex({&docs_, 1}, index_, [&](const IndexProgress& progress) {
    reports.push_back(progress);
    EXPECT_THAT(Find("apple banana"), ElementsAre("a|a.txt|apple"));
    EXPECT_TRUE(FailsWith(Build(docs_), StatusCode::kUnavailable, "another process"));
  }));
  ASSERT_EQ(reports.size(), 3);
  EXPECT_EQ(reports.back().bytes_read, text.size());
  EXPECT_EQ(reports.back().bytes_total, text.size());
}

TEST_F(IndexBuilder, RefusesToOverwriteAnythingButAnIndex) {
  const fs::path notes = Write("notes.txt", "apple");
  const fs::path accounts = Write("accounts.db", "");
  ASSERT_OK(Database::Open(accounts, Database::kWrite)->Execute("CREATE TABLE money(amount)"));
  for (const fs::path& output : {notes, accounts, docs_}) {
    const auto before = ReadFile(output);
    EXPECT_TRUE(
        FailsWith(BuildIndex({&notes, 1}, output), StatusCode::kInvalidArgument, "not an index"));
    EXPECT_EQ(ReadFile(output), before);
  }
}

// The fixture is an index of one file, everest.jsonl, as version 1 wrote it. Never rebuild it.
TEST_F(IndexBuilder, ReadsAndUpdatesVersion1AndRefusesALaterOne) {
  fs::copy_file(REPARTEE_SOURCE_DIR "/tests/toolset/fixtures/version1.index", index_);
  ASSERT_OK(Build(Write("notes.txt", "apple")));
  EXPECT_THAT(Find("summits"),
              ElementsAre("Everest|https://example.com/everest|The summit is 8,849 m high."));

  ASSERT_OK(Database::Open(index_, Database::kWrite)->Execute("PRAGMA user_version = 2"));
  EXPECT_TRUE(FailsWith(Build(docs_), StatusCode::kFailedPrecondition, "format version 2"));
  EXPECT_TRUE(FailsWith(Retrieval::Create({index_}), StatusCode::kFailedPrecondition, "version 2"));
}

}  // namespace
}  // namespace repartee
