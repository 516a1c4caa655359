#include "tests/backend/batches.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace repartee {

BatchBuilder::BatchBuilder(int pages, std::mt19937& random) : pages_(pages) {
  std::iota(pages_.begin(), pages_.end(), 0);
  std::shuffle(pages_.begin() + 1, pages_.end(), random);
}

void BatchBuilder::Extend(Sequence& sequence, int count) {
  AddRows(sequence, count);
  AddSpan(sequence, count);
  batch_.spans.back().first_row -= count;
}

void BatchBuilder::Sample(const Sequence& context, std::span<Sequence> candidates) {
  AddSpan(context, candidates.size());
  for (Sequence& candidate : candidates) Extend(candidate, 1);
}

void BatchBuilder::Score(const Sequence& context, std::span<const Sequence> candidates, int stem,
                         std::span<const int> probes) {
  const int rows_each = std::accumulate(probes.begin(), probes.end(), stem);
  const int rows = rows_each * candidates.size();
  int entry = batch_.pages.size() * kPageSize;
  for (int page = 0; page < CeilDiv(rows, kPageSize); ++page) batch_.pages.push_back(NewPage());

  AddSpan(context, rows);
  for (const Sequence& candidate : candidates) {
    AddSpan(candidate, rows_each);
    if (stem > 0) AddScratch(candidate.end(), stem, rows_each, entry);
    for (const int length : probes) AddScratch(candidate.end() + stem, length, length, entry);
  }
}

Batch BatchBuilder::Take() { return std::exchange(batch_, {}); }

void BatchBuilder::AddRows(Sequence& sequence, int count) {
  for (int i = 0; i < count; ++i, ++sequence.length) {
    if (sequence.length % kPageSize == 0) sequence.pages.push_back(NewPage());
    batch_.rows.push_back({0, sequence.end(), KeySlot(sequence.pages.data(), sequence.length)});
  }
}

void BatchBuilder::AddSpan(const Sequence& sequence, int row_count) {
  batch_.spans.push_back({.first_row = static_cast<int32_t>(batch_.rows.size()),
                          .row_count = row_count,
                          .first_position = sequence.first_position,
                          .key_count = sequence.length,
                          .first_entry = static_cast<int32_t>(batch_.pages.size()) * kPageSize});
  batch_.pages.insert(batch_.pages.end(), sequence.pages.begin(), sequence.pages.end());
}

void BatchBuilder::AddScratch(int first_position, int count, int row_count, int& entry) {
  batch_.spans.push_back(
      {static_cast<int32_t>(batch_.rows.size()), row_count, first_position, count, entry});
  for (int i = 0; i < count; ++i) {
    batch_.rows.push_back({0, first_position + i, KeySlot(batch_.pages.data(), entry++)});
  }
}

int32_t BatchBuilder::NewPage() { return pages_.at(used_pages_++); }

Batch PlainBatch(int rows) {
  std::mt19937 random;
  BatchBuilder builder(CeilDiv(rows, kPageSize), random);
  Sequence sequence;
  builder.Extend(sequence, rows);
  return builder.Take();
}

}  // namespace repartee
