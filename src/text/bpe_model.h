#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <queue>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "src/checkpoint/json_fields.h"
#include "src/text/added_tokens.h"
#include "src/text/vocabulary.h"

namespace repartee {

// The `model` of tokenizer.json: byte-pair encoding of one word. Immutable, so thread-safe.
class BpeModel {
  struct Merge {
    int rank = -1;
    Token merged = -1;
  };

 public:
  // Faults go to the file's status.
  BpeModel(JsonFields json, Vocabulary vocabulary, const StringList& merges, bool byte_level);

  const Vocabulary& vocabulary() const { return vocabulary_; }
  // Whether `piece` is one that words start out as, before any merge.
  bool IsSymbol(std::string_view piece) const;
  // What stands for a character with no piece, if there can be such a character.
  std::optional<Token> unknown() const { return unknown_; }

  // Encodes words in O(n log n) time each, reusing its buffers. For one thread.
  class Encoder {
   public:
    // No merge gives a token in `barred`. Both arguments must outlive the encoder.
    Encoder(const BpeModel& model, const AddedTokens& barred) : model_(model), barred_(barred) {}

    void Append(std::string_view word, Tokens& tokens);

   private:
    // A list threaded through an array. -1 is no neighbour, and the id of a symbol merged away.
    struct Symbol {
      Token id;
      int previous, next;
      Merge merge;  // With the next symbol.
    };

    void Spell(std::string_view word);
    void Push(Token id);
    void Offer(int left);

    const BpeModel& model_;
    const AddedTokens& barred_;
    std::vector<Symbol> symbols_;
    // Merges on offer, lowest first: the rank in the high half, the left symbol in the low.
    std::priority_queue<uint64_t, std::vector<uint64_t>, std::greater<>> offers_;
  };

 private:
  Vocabulary vocabulary_;
  absl::flat_hash_map<std::pair<Token, Token>, Merge> merges_;
  std::array<Token, 256>
      byte_ids_;  // In the byte alphabet, or for fallback. -1 where there is none.
  std::optional<Token> unknown_;
  bool byte_level_, byte_fallback_, fuse_unknown_, ignore_merges_;
};

}  // namespace repartee
