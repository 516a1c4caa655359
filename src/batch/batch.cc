#include "src/batch/batch.h"

#include <cmath>
#include <unordered_map>

#include "absl/strings/str_cat.h"
#include "src/base/status.h"

namespace repartee {
namespace {

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat("bad batch: ", parts...));
}

bool IsIndex(int64_t value, int64_t count) { return value >= 0 && value < count; }

absl::Status CheckCount(const char* what, int64_t count, int limit) {
  if (count > limit) return Invalid(count, " ", what, " exceed the limit of ", limit);
  return absl::OkStatus();
}

absl::Status CheckRows(const Batch& batch, const StepLimits& limits, int page_count,
                       int token_count) {
  if (batch.rows.empty()) return Invalid("it has no rows");
  std::unordered_map<int32_t, int> writers;
  for (int i = 0; i < std::ssize(batch.rows); ++i) {
    const Row& row = batch.rows[i];
    if (!IsIndex(row.token, token_count) && !IsIndex(PendingToken(row.token), limits.draws)) {
      return Invalid("row ", i, " has token ", row.token);
    }
    if (row.position < 0) return Invalid("row ", i, " has position ", row.position);
    if (!IsIndex(row.slot, int64_t{page_count} * kPageSize)) {
      return Invalid("row ", i, " has slot ", row.slot, ", which is outside the cache");
    }
    if (const auto [first, fresh] = writers.emplace(row.slot, i); !fresh) {
      return Invalid("rows ", first->second, " and ", i, " both write slot ", row.slot);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckSpans(const Batch& batch, int page_count) {
  for (const int32_t page : batch.pages) {
    if (!IsIndex(page, page_count)) return Invalid("page ", page, " is outside the cache");
  }
  struct View {
    int spans = 0;
    int64_t end_position = 0;  // Of the row's latest span.
    bool has_own_key = false;
  };
  std::vector<View> views(batch.rows.size());
  for (int i = 0; i < std::ssize(batch.spans); ++i) {
    const Span& span = batch.spans[i];
    if (span.first_row < 0 || span.row_count < 1 ||
        span.row_count > std::ssize(batch.rows) - span.first_row) {
      return Invalid("span ", i, " lists no rows, or rows that the batch lacks");
    }
    if (span.first_entry < 0 || span.key_count < 1 ||
        span.key_count > std::ssize(batch.pages) * kPageSize - span.first_entry) {
      return Invalid("span ", i, " lists no keys, or keys past the page list");
    }
    for (int r = span.first_row; r < span.first_row + span.row_count; ++r) {
      const Row& row = batch.rows[r];
      View& view = views[r];
      if (++view.spans > kMaxSpansPerRow) return Invalid("row ", r, " has too many spans");
      if (span.first_position < view.end_position) {
        return Invalid("the spans of row ", r, " overlap or are out of order");
      }
      view.end_position = int64_t{span.first_position} + span.key_count;
      const int key = row.position - span.first_position;
      view.has_own_key |= IsIndex(key, span.key_count) &&
                          KeySlot(batch.pages.data(), span.first_entry + key) == row.slot;
    }
  }
  for (int r = 0; r < std::ssize(views); ++r) {
    if (!views[r].has_own_key) return Invalid("row ", r, " does not see its own key");
  }
  return absl::OkStatus();
}

absl::Status CheckReadouts(const Batch& batch, int token_count) {
  int32_t previous = -1;
  for (const int32_t row : batch.readouts) {
    if (row <= previous || row >= batch.token_rows()) {
      return Invalid("read-out row ", row, " is out of range or out of order");
    }
    previous = row;
  }
  const int64_t readouts = std::ssize(batch.readouts);
  for (const Draw& draw : batch.draws) {
    if (!IsIndex(draw.readout, readouts)) return Invalid("a draw reads read-out ", draw.readout);
    const bool sound = draw.top_k >= 1 && draw.top_k <= kMaxTopK && draw.top_p > 0 &&
                       draw.top_p <= 1 && draw.temperature >= 0 &&
                       std::isfinite(draw.temperature) && draw.uniform >= 0 && draw.uniform < 1;
    if (!sound) {
      return Invalid("a draw has top_k ", draw.top_k, ", top_p ", draw.top_p, ", temperature ",
                     draw.temperature, " and uniform ", draw.uniform);
    }
  }
  for (const Lookup& lookup : batch.lookups) {
    if (!IsIndex(lookup.readout, readouts) || !IsIndex(lookup.token, token_count)) {
      return Invalid("a lookup asks read-out ", lookup.readout, " for token ", lookup.token);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckAttributes(const Batch& batch) {
  RETURN_IF_ERROR(CheckCount("attributes", std::ssize(batch.attributes), std::ssize(batch.rows)));
  for (const int32_t attribute : batch.attributes) {
    if (!IsIndex(attribute, kAttributes)) return Invalid("there is no attribute ", attribute);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckBatch(const Batch& batch, const StepLimits& limits, int page_count,
                        int token_count) {
  RETURN_IF_ERROR(CheckCount("rows", std::ssize(batch.rows), limits.rows));
  RETURN_IF_ERROR(CheckCount("read-outs", std::ssize(batch.readouts), limits.readouts));
  RETURN_IF_ERROR(CheckCount("draws", std::ssize(batch.draws), limits.draws));
  RETURN_IF_ERROR(CheckCount("lookups", std::ssize(batch.lookups), limits.lookups));
  RETURN_IF_ERROR(CheckRows(batch, limits, page_count, token_count));
  RETURN_IF_ERROR(CheckSpans(batch, page_count));
  RETURN_IF_ERROR(CheckAttributes(batch));
  return CheckReadouts(batch, token_count);
}

}  // namespace repartee
