#include "src/rows/csv_reader.h"

#include <csv.h>

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "src/text/utf8.h"

namespace repartee {
namespace {

using Cells = std::vector<std::string>;

constexpr size_t kHeaderWithinLines = 30;
constexpr size_t kMaxRowLines = 100'000;

std::string Trimmed(std::string_view text) {
  return std::string(TrimTrailingSpace(TrimLeadingSpace(text)));
}

// Splits one row, given a line at a time. A strict splitter refuses a quote that is out of place,
// and a lenient one takes it as text.
class Splitter {
 public:
  enum State { kEnded, kInQuotes, kRefused };

  Splitter(char separator, bool strict) {
    csv_init(&parser_, CSV_REPALL_NL | (strict ? CSV_STRICT : 0));
    csv_set_delim(&parser_, separator);
    csv_set_blk_size(&parser_, 1 << 14);
  }
  Splitter(const Splitter&) = delete;
  Splitter& operator=(const Splitter&) = delete;
  ~Splitter() { csv_free(&parser_); }

  State Add(const std::string& line) {
    const auto on_cell = [](void* text, size_t size, void* self) {
      static_cast<Splitter*>(self)->cells_.push_back(Trimmed({static_cast<char*>(text), size}));
    };
    const auto on_end = [](int, void* self) { static_cast<Splitter*>(self)->ended_ = true; };
    const std::string text = line + '\n';
    if (csv_parse(&parser_, text.data(), text.size(), on_cell, on_end, this) != text.size()) {
      return kRefused;
    }
    return ended_ ? kEnded : kInQuotes;
  }

  // Without the empty ones at the end, unless they are among the first `kept`.
  Cells TakeCells(size_t kept) {
    while (cells_.size() > kept && cells_.back().empty()) cells_.pop_back();
    return std::move(cells_);
  }

 private:
  csv_parser parser_{};
  Cells cells_;
  bool ended_ = false;
};

}  // namespace

std::string FieldName(std::string_view text) { return absl::AsciiStrToLower(Trimmed(text)); }

absl::Status CsvReader::FindHeader(const std::vector<std::string>& known_columns) {
  size_t header = 0;
  ptrdiff_t most_known = 0;
  for (size_t i = 0; i < kHeaderWithinLines && HasLine(i) && ahead_[i].text.ok(); ++i) {
    for (const char separator : {',', ';', '\t', '|'}) {
      Splitter splitter(separator, /*strict=*/false);
      if (splitter.Add(*ahead_[i].text) != Splitter::kEnded) continue;
      Cells names = splitter.TakeCells(0);
      for (std::string& name : names) name = FieldName(name);
      const ptrdiff_t known = std::ranges::count_if(known_columns, [&](const std::string& name) {
        return std::ranges::count(names, name) > 0;
      });
      if (known <= most_known) continue;
      most_known = known;
      header = i;
      separator_ = separator;
      columns_ = std::move(names);
    }
  }
  if (most_known == 0) {
    return absl::InvalidArgumentError(absl::StrCat(
        "none of the first ", kHeaderWithinLines,
        " lines is a header that names a column of these: ", absl::StrJoin(known_columns, ", ")));
  }
  for (const std::string& name : known_columns) {
    if (std::ranges::count(columns_, name) <= 1) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("the header on line ", ahead_[header].number, " has \"", name, "\" twice"));
  }
  for (size_t i = 0; i <= header; ++i) {
    fenced_ = fenced_ || ahead_.front().text->starts_with("```");
    ahead_.pop_front();
  }
  return absl::OkStatus();
}

std::optional<CsvReader::Row> CsvReader::Next() {
  while (HasLine(0)) {
    Row row{.line = ahead_.front().number, .cells = TakeCells()};
    if (!row.cells.ok()) return row;
    const Cells& cells = *row.cells;
    if (std::ranges::all_of(cells, &std::string::empty)) continue;
    if (fenced_ && cells == Cells{"```"}) continue;
    if (cells.size() > columns_.size()) {
      row.cells = absl::InvalidArgumentError(
          absl::StrCat("the row has ", cells.size(), " cells and the header ", columns_.size(),
                       "; put quotes around text that holds the separator"));
    }
    return row;
  }
  return std::nullopt;
}

bool CsvReader::HasLine(size_t index) {
  while (ahead_.size() <= index) {
    std::string text;
    if (lines_.Next(text)) {
      ahead_.push_back({lines_.line_number(), std::move(text)});
      continue;
    }
    const absl::Status refusal = lines_.status();
    if (!lines_.SkipRefusedLine()) return false;
    ahead_.push_back({lines_.line_number(), refusal});
  }
  return true;
}

absl::StatusOr<Cells> CsvReader::TakeCells() {
  Splitter strict(separator_, /*strict=*/true);
  size_t bytes = 0;
  for (size_t i = 0; i < kMaxRowLines && HasLine(i) && ahead_[i].text.ok(); ++i) {
    bytes += ahead_[i].text->size();
    const Splitter::State state = strict.Add(*ahead_[i].text);
    if (state == Splitter::kRefused || bytes > LineReader::kMaxLineBytes) break;
    if (state == Splitter::kInQuotes) continue;
    ahead_.erase(ahead_.begin(), ahead_.begin() + i + 1);
    return strict.TakeCells(columns_.size());
  }

  // Only one line is given up, so that a stray quote cannot swallow the rows after it.
  const Line line = std::move(ahead_.front());
  ahead_.pop_front();
  if (!line.text.ok()) return line.text.status();
  Splitter lenient(separator_, /*strict=*/false);
  if (lenient.Add(*line.text) == Splitter::kEnded) return lenient.TakeCells(columns_.size());
  return absl::InvalidArgumentError(
      "a quoted cell is not closed; a quote inside one must be written twice");
}

}  // namespace repartee
