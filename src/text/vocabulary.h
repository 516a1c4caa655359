#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "src/base/token.h"

namespace repartee {

// Strings kept end to end in one allocation, which stays put when the list is moved.
class StringList {
 public:
  void Add(std::string_view text) {
    bytes_.insert(bytes_.end(), text.begin(), text.end());
    bounds_.push_back(bytes_.size());
  }
  size_t size() const { return bounds_.size() - 1; }
  std::string_view operator[](size_t i) const {
    return {bytes_.data() + bounds_[i], bounds_[i + 1] - bounds_[i]};
  }

 private:
  std::vector<char> bytes_;
  std::vector<size_t> bounds_ = {0};
};

// A BPE model's pieces, spelled as in tokenizer.json.
class Vocabulary {
 public:
  // Piece i has the id `ids[i]`, which is not negative.
  Vocabulary(StringList pieces, const Tokens& ids) : pieces_(std::move(pieces)) {
    ids_.reserve(ids.size());
    for (size_t i = 0; i < ids.size(); ++i) {
      ids_[pieces_[i]] = ids[i];
      if (ids[i] >= size()) by_id_.resize(ids[i] + 1);
      by_id_[ids[i]] = pieces_[i];
    }
  }
  // A copy's views would point into the original.
  Vocabulary(const Vocabulary&) = delete;
  Vocabulary(Vocabulary&&) = default;

  // One more than the highest id.
  int size() const { return static_cast<int>(by_id_.size()); }

  std::optional<Token> Find(std::string_view piece) const {
    const auto found = ids_.find(piece);
    return found == ids_.end() ? std::nullopt : std::optional(found->second);
  }
  // Empty if no piece has this id.
  std::string_view Piece(Token id) const { return id >= 0 && id < size() ? by_id_[id] : ""; }

 private:
  StringList pieces_;
  std::vector<std::string_view> by_id_;
  absl::flat_hash_map<std::string_view, Token> ids_;
};

}  // namespace repartee
