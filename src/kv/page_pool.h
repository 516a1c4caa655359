// Which pages of the key-value cache are free, held or cached. It deals in integers only.
#pragma once

#include <array>
#include <cstdint>
#include <list>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "absl/hash/hash.h"
#include "kernels/common/step.h"
#include "src/base/token.h"

namespace repartee {

// Pages are counted references. A published page outlives its last holder, as part of the prefix
// cache, until Take needs it. Not thread-safe.
class PagePool {
 public:
  explicit PagePool(int size) : size_(size) {}
  PagePool(const PagePool&) = delete;
  PagePool& operator=(const PagePool&) = delete;

  int size() const { return size_; }
  int cached() const { return static_cast<int>(evictable_.size()); }  // Published, and not held.
  int in_use() const { return static_cast<int>(pages_.size() - free_.size()) - cached(); }

  // Needs in_use() < size(). Prefers the page freed last, whose memory is already resident, then
  // one never used, and only then the cached page that has gone unused longest.
  int32_t Take();
  // Gives a run of pages back, last first, so that a prefix is evicted from its end.
  void Release(std::span<const int32_t> pages);

  // Returns, held, the pages of the longest published prefix of `tokens`.
  std::vector<int32_t> AcquirePrefix(std::string_view scope, std::span<const Token> tokens);
  // Publishes the whole pages of `tokens` from page `first` on. The caller holds `pages`, and those
  // before `first` are published. Where an equal page is published already, the caller's is
  // released and replaced by it.
  void Publish(std::string_view scope, std::span<const Token> tokens, std::span<int32_t> pages,
               int first);

 private:
  // A page's tokens, chained to all that came before them. Keys are compared in full, so a hash
  // collision cannot return the wrong page.
  struct Key {
    uint64_t parent = 0;  // The serial of the page before; 0 for a first page.
    std::string scope;    // Of a first page only.
    std::array<Token, kPageSize> tokens{};

    bool operator==(const Key&) const = default;
    template <typename State>
    friend State AbslHashValue(State state, const Key& key) {
      return State::combine(std::move(state), key.parent, key.scope, key.tokens);
    }
  };

  struct Page {
    int holders = 0;
    const Key* key = nullptr;  // In published_; null for a private page.
    uint64_t serial = 0;       // Never reused, unlike a page's number.
    std::list<int32_t>::iterator eviction_place;
  };

  Key KeyOf(std::string_view scope, std::span<const Token> tokens, std::span<const int32_t> pages,
            size_t index) const;
  void Hold(int32_t page);

  int size_;
  std::vector<Page> pages_;  // Those ever used.
  std::vector<int32_t> free_;
  std::list<int32_t> evictable_;  // Oldest first.
  std::unordered_map<Key, int32_t, absl::Hash<Key>> published_;
  uint64_t last_serial_ = 0;
};

}  // namespace repartee
