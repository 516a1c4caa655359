// Builds the batches that a scheduler would, with none of its logic.
#pragma once

#include <random>
#include <span>
#include <vector>

#include "src/batch/batch.h"

namespace repartee {

// Consecutive positions on pages of their own: a context or a candidate.
struct Sequence {
  int end() const { return first_position + length; }

  int first_position = 0;
  int length = 0;
  std::vector<int32_t> pages;
};

// Every row holds token 0 until a test says otherwise.
class BatchBuilder {
 public:
  // Hands out pages 0 to `pages` - 1. Page 0 comes first, since that is where a stray row with no
  // slot would write, and the rest are shuffled.
  BatchBuilder(int pages, std::mt19937& random);

  // Adds `count` rows to the end of a sequence, and the span through which they read it.
  void Extend(Sequence& sequence, int count);
  // Adds one row to each candidate, and a span through which they all read `context`.
  void Sample(const Sequence& context, std::span<Sequence> candidates);
  // Adds, after each candidate, a stem of `stem` rows and one probe of each length that reads it.
  // They are packed into scratch pages with no gaps.
  void Score(const Sequence& context, std::span<const Sequence> candidates, int stem,
             std::span<const int> probes);
  // Returns what was added since the last call.
  Batch Take();

 private:
  // Adds rows for a sequence's next `count` keys.
  void AddRows(Sequence& sequence, int count);
  // Adds a span through which `row_count` rows, from the next one on, read a whole sequence.
  void AddSpan(const Sequence& sequence, int row_count);
  // Adds `count` rows in scratch slots, and a span through which `row_count` rows read them.
  void AddScratch(int first_position, int count, int row_count, int& entry);
  int32_t NewPage();

  std::vector<int32_t> pages_;
  size_t used_pages_ = 0;
  Batch batch_;
};

// One new sequence of `rows` tokens, for operations that read no cache.
Batch PlainBatch(int rows);

}  // namespace repartee
