// The passages that FTS5's bm25() would put first, without scoring every one that matches.
//
// A score needs the passage's length, and looking that up is most of what bm25() costs. But where
// its words stand gives a least length, and so a greatest score. Passages are scored in the order
// of that bound, until none that is left can displace one of the best.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "src/toolset/retrieval/database.h"

namespace repartee::retrieval {

struct Wanted {
  std::string any_word;  // An FTS5 expression: quoted words, joined by OR.
  int count = 1;
  // A passage must have this many of the words, and so many of those in its title.
  int min_words = 1;
  int min_title_words = 0;
  // Called now and then. An error ends the search, and is its result.
  std::function<absl::Status()> check = absl::OkStatus;
};

// Ids of passages, best first, and of equals the oldest. A word in a title counts double.
absl::StatusOr<std::vector<int64_t>> RankPassages(Database& index, const Wanted& wanted);

}  // namespace repartee::retrieval
