#include "src/toolset/retrieval/retrieval.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "src/base/status.h"
#include "src/text/utf8.h"
#include "src/toolset/retrieval/index_format.h"
#include "src/toolset/retrieval/passage.h"
#include "src/toolset/retrieval/ranking.h"
#include "src/toolset/retrieval/snippet.h"

namespace repartee {
namespace {

// Every passage that has one of them is held in memory.
constexpr size_t kMaxWords = 32;

constexpr char kFetch[] =
    "SELECT highlight(search, 1, char(?3), char(?4)), search.title, url "
    "FROM search JOIN passages ON passages.id = search.rowid "
    "WHERE search MATCH ?1 AND search.rowid = ?2";

std::string Quoted(const std::string& word) { return '"' + word + '"'; }

// Each is quoted, so that none acts as FTS5's syntax.
std::set<std::string> WordsOf(std::string_view query) {
  static const LazyRE2 kWord = {R"(([\pL\pN\pM]+))"};
  // These match most passages, which is slow and says nothing. Alone they may be a name.
  static const LazyRE2 kFiller = {
      "a|an|and|are|as|at|be|by|did|do|does|for|from|how|i|in|is|it|me|of|on|or|s|that|the|this|"
      "to|was|were|what|when|where|which|who|why|with|you"};
  const std::string text = absl::AsciiStrToLower(RepairUtf8(query));
  std::set<std::string> words;
  std::set<std::string> fillers;
  re2::StringPiece rest = text;
  for (std::string word; words.size() < kMaxWords && RE2::FindAndConsume(&rest, *kWord, &word);) {
    (RE2::FullMatch(word, *kFiller) ? fillers : words).insert(Quoted(word));
  }
  return words.empty() ? fillers : words;
}

// Has no words for a query that nothing should answer.
retrieval::Wanted WantedBy(std::string_view query, const RetrievalOptions& options) {
  std::set<std::string> words = WordsOf(query);
  retrieval::Wanted wanted{.count = options.max_passages};
  const std::string subject = Quoted(options.subject);
  if (words.contains(subject)) {
    if (words.size() > 1) words.erase(subject);  // Every passage is about it, and few say so.
    wanted.min_words = words.size() / 2 + 1;
  } else if (!options.subject.empty()) {
    wanted.min_words = std::max<int>(words.size() - words.size() / 4, 2);
    wanted.min_title_words = 1;
  }
  wanted.any_word = absl::StrJoin(words, " OR ");
  return wanted;
}

absl::StatusOr<retrieval::Database> Open(const RetrievalOptions& options) {
  return options.image.empty() ? retrieval::OpenIndex(options.index)
                               : retrieval::Database::OpenImage(options.image);
}

}  // namespace

absl::Status Retrieval::QueryTooLong() {
  return absl::OutOfRangeError(absl::StrCat("the query is over ", kMaxQueryBytes, " bytes long"));
}

absl::StatusOr<std::unique_ptr<Retrieval>> Retrieval::Create(const RetrievalOptions& options) {
  if (options.max_passages < 1 || options.max_snippet_bytes < 1) {
    return absl::InvalidArgumentError("max_passages and max_snippet_bytes must be positive");
  }
  RETURN_IF_ERROR(Open(options).status());
  return std::unique_ptr<Retrieval>(new Retrieval(options));
}

absl::StatusOr<std::vector<ToolResult>> Retrieval::Query(std::string_view query,
                                                         const std::stop_token& stop) const {
  if (query.size() > kMaxQueryBytes) return QueryTooLong();
  std::vector<ToolResult> results;
  retrieval::Wanted wanted = WantedBy(query, options_);
  if (wanted.any_word.empty()) return results;
  wanted.check = [&stop, deadline = absl::Now() + options_.time_limit] {
    if (stop.stop_requested()) return absl::CancelledError("the call was cancelled");
    return absl::Now() < deadline ? absl::OkStatus()
                                  : absl::DeadlineExceededError("the search took too long");
  };

  ASSIGN_OR_RETURN(retrieval::Database database, Open(options_));
  std::vector<int64_t> passages = {1};  // The opening says what the subject is.
  if (wanted.any_word != Quoted(options_.subject)) {
    ASSIGN_OR_RETURN(passages, retrieval::RankPassages(database, wanted));
  }
  ASSIGN_OR_RETURN(retrieval::Statement fetch, database.Prepare(kFetch));
  for (const int64_t passage : passages) {
    ASSIGN_OR_RETURN(const bool found, fetch.Start({wanted.any_word, passage,
                                                    retrieval::kMatchStart, retrieval::kMatchEnd}));
    if (!found) continue;
    // Cleaned again, because another program may have written the file.
    results.push_back({.tool = name(),
                       .text = retrieval::CleanText(retrieval::ChooseSnippet(
                           RepairUtf8(fetch.Text(0)), options_.max_snippet_bytes)),
                       .title = retrieval::CleanText(fetch.Text(1)),
                       .url = retrieval::CleanText(fetch.Text(2))});
  }
  return results;
}

}  // namespace repartee
