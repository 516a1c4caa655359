#include "src/toolset/retrieval/ranking.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <utility>

#include "src/base/status.h"

namespace repartee::retrieval {
namespace {

// FTS5's constants.
constexpr double kSaturation = 1.2;
constexpr double kLengthShare = 0.75;
constexpr double kLeastRarity = 1e-6;

constexpr int kTitleColumn = 0;
constexpr size_t kStepsBetweenChecks = 4096;
constexpr int64_t kNoPassage = std::numeric_limits<int64_t>::max();

// One word in one passage.
struct Posting {
  int64_t passage;
  uint16_t count = 0;      // Those in the title twice.
  uint16_t title_end = 0;  // How many words the title has at least. 0 if this is not among them.
  uint16_t text_end = 0;
};

struct Word {
  double rarity = 0;
  std::vector<Posting> postings;  // By passage, then one for kNoPassage.
};

struct Search {
  const Wanted& wanted;
  absl::Status interruption;
  double mean_length = 1;
  std::vector<Word> words;

  double Damping(int64_t length) const {
    return kSaturation * (1 - kLengthShare + kLengthShare * length / mean_length);
  }
};

double Contribution(const Word& word, const Posting& posting, double damping) {
  return word.rarity * (posting.count * (kSaturation + 1) / (posting.count + damping));
}

int AddPosting(const Fts5ExtensionApi* fts, Fts5Context* row, void* data) {
  Search& search = *static_cast<Search*>(data);
  std::vector<Posting>& postings = search.words.back().postings;
  Posting posting{fts->xRowid(row)};
  Fts5PhraseIter place;
  int column = 0, position = 0;
  if (const int code = fts->xPhraseFirst(row, 0, &place, &column, &position)) return code;
  for (; column >= 0; fts->xPhraseNext(row, &place, &column, &position)) {
    posting.count += column == kTitleColumn ? 2 : 1;
    (column == kTitleColumn ? posting.title_end : posting.text_end) = position + 1;
  }
  postings.push_back(posting);
  if (postings.size() % kStepsBetweenChecks != 0) return SQLITE_OK;
  search.interruption = search.wanted.check();
  return search.interruption.ok() ? SQLITE_OK : SQLITE_INTERRUPT;
}

// An auxiliary function, of which one call reads the postings of every word in the query.
void ReadWords(const Fts5ExtensionApi* fts, Fts5Context* query, sqlite3_context* result,
               int /*count*/, sqlite3_value** /*arguments*/) {
  Search& search = *static_cast<Search*>(fts->xUserData(query));
  sqlite3_int64 passages = 1, length = 1;
  int code = fts->xRowCount(query, &passages);
  if (code == SQLITE_OK) code = fts->xColumnTotalSize(query, -1, &length);
  search.mean_length = static_cast<double>(length) / passages;
  for (int i = 0; code == SQLITE_OK && i < fts->xPhraseCount(query); ++i) {
    Word& word = search.words.emplace_back();
    code = fts->xQueryPhrase(query, i, &search, AddPosting);
    const double found = word.postings.size();
    const double rarity = std::log((passages - found + 0.5) / (found + 0.5));
    word.rarity = rarity > 0 ? rarity : kLeastRarity;
    word.postings.push_back({kNoPassage});
  }
  if (code != SQLITE_OK) sqlite3_result_error_code(result, code);
}

// The greatest score of each passage that is wanted, and its id.
std::vector<std::pair<double, int64_t>> Bounds(const Search& search) {
  std::vector<std::pair<double, int64_t>> bounds;
  std::vector<const Posting*> next;
  next.reserve(search.words.size());
  for (const Word& word : search.words) next.push_back(word.postings.data());
  while (true) {
    int64_t passage = kNoPassage;
    for (const Posting* posting : next) passage = std::min(passage, posting->passage);
    if (passage == kNoPassage) return bounds;
    int words = 0, title_words = 0;
    uint16_t title_end = 0, text_end = 0;
    for (const Posting* posting : next) {
      if (posting->passage != passage) continue;
      ++words;
      title_words += posting->title_end > 0;
      title_end = std::max(title_end, posting->title_end);
      text_end = std::max(text_end, posting->text_end);
    }
    const double damping = search.Damping(title_end + text_end);
    double bound = 0;
    for (size_t i = 0; i < next.size(); ++i) {
      if (next[i]->passage == passage) bound += Contribution(search.words[i], *next[i]++, damping);
    }
    if (words >= search.wanted.min_words && title_words >= search.wanted.min_title_words) {
      bounds.emplace_back(bound, passage);
    }
  }
}

// `sizes` is a row of FTS5's docsize table: for each column a big-endian number in base 128.
int64_t Length(const std::string& sizes) {
  uint32_t total = 0, size = 0;
  for (const unsigned char byte : sizes) {
    size = size << 7 | (byte & 0x7f);
    if (byte < 0x80) total += std::exchange(size, 0);
  }
  return total;
}

double Score(const Search& search, int64_t passage, int64_t length) {
  double score = 0;
  for (const Word& word : search.words) {
    const Posting& posting =
        *std::ranges::lower_bound(word.postings, passage, {}, &Posting::passage);
    if (posting.passage == passage) score += Contribution(word, posting, search.Damping(length));
  }
  return score;
}

}  // namespace

absl::StatusOr<std::vector<int64_t>> RankPassages(Database& index, const Wanted& wanted) {
  Search search{wanted};
  RETURN_IF_ERROR(index.AddSearchFunction("read_words", ReadWords, &search));
  // It is left on its first row, which keeps one transaction open for the lookups below.
  ASSIGN_OR_RETURN(Statement read, index.Prepare("SELECT read_words(search) FROM search(?)"));
  const absl::Status status = read.Start({wanted.any_word}).status();
  RETURN_IF_ERROR(search.interruption);
  RETURN_IF_ERROR(status);

  ASSIGN_OR_RETURN(Statement sizes, index.Prepare("SELECT sz FROM search_docsize WHERE id = ?"));
  std::vector<std::pair<double, int64_t>> bounds = Bounds(search);
  std::ranges::make_heap(bounds);
  std::set<std::pair<double, int64_t>> best;  // Scores are negated, so the best comes first.
  for (size_t step = 0; !bounds.empty(); ++step) {
    if (step % kStepsBetweenChecks == 0) RETURN_IF_ERROR(wanted.check());
    const auto [bound, passage] = bounds.front();
    if (std::ssize(best) == wanted.count && bound < -best.rbegin()->first) break;
    std::ranges::pop_heap(bounds);
    bounds.pop_back();
    RETURN_IF_ERROR(sizes.Start({passage}).status());
    best.emplace(-Score(search, passage, Length(sizes.Text(0))), passage);
    if (std::ssize(best) > wanted.count) best.erase(std::prev(best.end()));
  }
  std::vector<int64_t> passages;
  passages.reserve(best.size());
  for (const auto& [score, passage] : best) passages.push_back(passage);
  return passages;
}

}  // namespace repartee::retrieval
