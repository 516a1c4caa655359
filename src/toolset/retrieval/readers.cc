#include "src/toolset/retrieval/readers.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "src/base/status.h"
#include "src/text/utf8.h"

namespace repartee::retrieval {
namespace {

constexpr struct {
  const char* ending;
  Reader reader;
} kKinds[] = {
    {".jsonl", ReadJsonLines},   {".ndjson", ReadJsonLines}, {".md", ReadMarkdown},
    {".markdown", ReadMarkdown}, {".txt", ReadPlainText},    {".text", ReadPlainText},
};

}  // namespace

absl::Status ReadPlainText(LineReader& lines, const SourceLabels& labels, PassageSplitter& out) {
  RETURN_IF_ERROR(out.StartSection("", labels.title, labels.url));
  for (std::string line; lines.Next(line);) {
    RETURN_IF_ERROR(TrimLeadingSpace(line).empty() ? out.EndParagraph() : out.AddText(line));
  }
  return absl::OkStatus();
}

Reader FindReader(const std::filesystem::path& file) {
  for (const auto& [ending, reader] : kKinds) {
    if (absl::EqualsIgnoreCase(file.extension().string(), ending)) return reader;
  }
  return nullptr;
}

std::string KnownEndings() {
  std::string endings;
  for (const auto& kind : kKinds)
    absl::StrAppend(&endings, endings.empty() ? "" : ", ", kind.ending);
  return endings;
}

}  // namespace repartee::retrieval
