// The batch checker and the page pool.
#include <functional>

#include "src/batch/batch.h"
#include "src/kv/page_pool.h"
#include "tests/engine/turns.h"

namespace repartee {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Pages = std::vector<int32_t>;

TEST(CheckBatch, NamesEachFault) {
  // Two rows of a context on page 3, and one row of a branch on page 1.
  const Batch sound{.rows = {{7, 0, 48}, {8, 1, 49}, {PendingToken(0), 2, 16}},
                    .spans = {{0, 3, 0, 2, 0}, {2, 1, 2, 1, 16}},
                    .pages = {3, 1},
                    .readouts = {1, 2},
                    .draws = {{0, 40, 1, 1, 0.5F}},
                    .lookups = {{1, 9}}};
  const auto check = [](const Batch& batch) { return CheckBatch(batch, {.rows = 3}, 4, 10); };
  EXPECT_OK(check(sound));

  const std::pair<std::string, std::function<void(Batch&)>> faults[] = {
      {"no rows", [](Batch& b) { b = {}; }},
      {"4 rows exceed", [](Batch& b) { b.rows.push_back({}); }},
      {"token 10", [](Batch& b) { b.rows[0].token = 10; }},
      {"slot 64", [](Batch& b) { b.rows[0].slot = 64; }},
      {"both write", [](Batch& b) { b.rows[1].slot = 48; }},
      {"page 4", [](Batch& b) { b.pages[0] = 4; }},
      {"rows that the batch lacks", [](Batch& b) { b.spans[1].row_count = 2; }},
      {"past the page list", [](Batch& b) { b.spans[1].key_count = 17; }},
      {"overlap", [](Batch& b) { b.spans[0].key_count = 3; }},
      {"out of order", [](Batch& b) { std::swap(b.spans[0], b.spans[1]); }},
      {"own key", [](Batch& b) { b.rows[2].slot = 17; }},
      {"too many spans",
       [](Batch& b) {
         for (int position : {3, 4, 5}) b.spans.push_back({2, 1, position, 1, 0});
       }},
      {"read-out row 1",
       [](Batch& b) {
         b.readouts = {2, 1};
       }},
      {"read-out 2", [](Batch& b) { b.draws[0].readout = 2; }},
      {"uniform 1", [](Batch& b) { b.draws[0].uniform = 1; }},
      {"for token 10", [](Batch& b) { b.lookups[0].token = 10; }}};
  for (const auto& [message, spoil] : faults) {
    Batch batch = sound;
    spoil(batch);
    EXPECT_TRUE(FailsWith(check(batch), absl::StatusCode::kInvalidArgument, message)) << message;
  }
}

Pages Store(PagePool& pool, const Tokens& tokens, std::string_view scope = "") {
  Pages pages(CeilDiv(tokens.size(), kPageSize));
  for (int32_t& page : pages) page = pool.Take();
  pool.Publish(scope, tokens, pages, 0);
  return pages;
}

TEST(PagePool, ReusesFreedPagesBeforeTouchingNewOnes) {
  PagePool pool(100);
  const Pages pages = {pool.Take(), pool.Take(), pool.Take()};
  pool.Release(std::span(pages).last(2));
  EXPECT_EQ(pool.in_use(), 1);
  EXPECT_THAT((Pages{pool.Take(), pool.Take(), pool.Take()}), ElementsAre(1, 2, 3));
}

TEST(PagePool, FindsOnlyWholePagesOfTheSamePrefixAndScope) {
  PagePool pool(100);
  Tokens tokens = SomeTokens(3 * kPageSize + 5, 1);
  pool.Release(Store(pool, tokens, "a"));
  EXPECT_EQ(pool.cached(), 3);

  EXPECT_THAT(pool.AcquirePrefix("b", tokens), IsEmpty());
  EXPECT_THAT(pool.AcquirePrefix("a", std::span(tokens).subspan(kPageSize)), IsEmpty());
  EXPECT_THAT(pool.AcquirePrefix("a", tokens), ElementsAre(0, 1, 2));
  ++tokens[kPageSize];
  EXPECT_THAT(pool.AcquirePrefix("a", tokens), ElementsAre(0));
  EXPECT_EQ(pool.in_use(), 3);
}

TEST(PagePool, EvictsTheEndOfTheLeastRecentPrefix) {
  PagePool pool(4);
  const Tokens first = SomeTokens(2 * kPageSize, 1);
  const Tokens second = SomeTokens(2 * kPageSize, 2);
  pool.Release(Store(pool, first));
  pool.Release(Store(pool, second));
  pool.Release(pool.AcquirePrefix("", first));

  EXPECT_EQ(pool.Take(), 3);
  EXPECT_THAT(pool.AcquirePrefix("", first), ElementsAre(0, 1));
  EXPECT_THAT(pool.AcquirePrefix("", second), ElementsAre(2));
}

TEST(PagePool, KeepsOneCopyOfEqualPages) {
  PagePool pool(100);
  const Tokens tokens = SomeTokens(2 * kPageSize, 1);
  const Pages first = Store(pool, tokens);
  EXPECT_EQ(Store(pool, tokens), first);
  pool.Release(first);
  EXPECT_EQ(pool.in_use(), 2);
  pool.Release(first);
  EXPECT_EQ(pool.in_use(), 0);
}

}  // namespace
}  // namespace repartee
