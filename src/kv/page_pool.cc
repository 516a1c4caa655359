#include "src/kv/page_pool.h"

#include <algorithm>

namespace repartee {

int32_t PagePool::Take() {
  int32_t page = 0;
  if (!free_.empty()) {
    page = free_.back();
    free_.pop_back();
  } else if (std::ssize(pages_) < size_) {
    page = static_cast<int32_t>(pages_.size());
    pages_.emplace_back();
  } else {
    page = evictable_.front();
    evictable_.pop_front();
    published_.erase(published_.find(*pages_[page].key));
  }
  pages_[page] = {.holders = 1};
  return page;
}

void PagePool::Release(std::span<const int32_t> pages) {
  for (auto number = pages.rbegin(); number != pages.rend(); ++number) {
    Page& page = pages_[*number];
    if (--page.holders > 0) continue;
    if (page.key == nullptr) {
      free_.push_back(*number);
    } else {
      page.eviction_place = evictable_.insert(evictable_.end(), *number);
    }
  }
}

std::vector<int32_t> PagePool::AcquirePrefix(std::string_view scope,
                                             std::span<const Token> tokens) {
  std::vector<int32_t> pages;
  while (pages.size() < tokens.size() / kPageSize) {
    const auto entry = published_.find(KeyOf(scope, tokens, pages, pages.size()));
    if (entry == published_.end()) break;
    Hold(entry->second);
    pages.push_back(entry->second);
  }
  return pages;
}

void PagePool::Publish(std::string_view scope, std::span<const Token> tokens,
                       std::span<int32_t> pages, int first) {
  for (size_t i = first; i < tokens.size() / kPageSize; ++i) {
    const auto [entry, fresh] = published_.try_emplace(KeyOf(scope, tokens, pages, i), pages[i]);
    if (fresh) {
      pages_[pages[i]].key = &entry->first;
      pages_[pages[i]].serial = ++last_serial_;
    } else {
      Hold(entry->second);
      Release(pages.subspan(i, 1));
      pages[i] = entry->second;
    }
  }
}

PagePool::Key PagePool::KeyOf(std::string_view scope, std::span<const Token> tokens,
                              std::span<const int32_t> pages, size_t index) const {
  Key key;
  if (index == 0) {
    key.scope = scope;
  } else {
    key.parent = pages_[pages[index - 1]].serial;
  }
  std::ranges::copy(tokens.subspan(index * kPageSize, kPageSize), key.tokens.begin());
  return key;
}

void PagePool::Hold(int32_t page) {
  if (pages_[page].holders++ == 0) evictable_.erase(pages_[page].eviction_place);
}

}  // namespace repartee
