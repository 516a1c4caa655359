#include "src/toolset/retrieval/readers.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "src/base/status.h"
#include "src/rows/line_reader.h"
#include "src/text/utf8.h"

namespace repartee::retrieval {
namespace {

constexpr struct {
  const char* ending;
  Reader reader;
} kKinds[] = {
    {".csv", ReadRows},      {".tsv", ReadRows},       {".jsonl", ReadRows},
    {".ndjson", ReadRows},   {".html", ReadHtml},      {".htm", ReadHtml},
    {".xhtml", ReadHtml},    {".md", ReadMarkdown},    {".markdown", ReadMarkdown},
    {".txt", ReadPlainText}, {".text", ReadPlainText},
};

}  // namespace

absl::Status ForEachLine(Reading& file, absl::FunctionRef<absl::Status(const std::string&)> take) {
  LineReader lines(file.path);
  absl::Status status;
  for (std::string line; status.ok() && lines.Next(line);) {
    file.bytes_read = lines.bytes_read();
    status = take(line);
  }
  status.Update(lines.status());
  return Annotate(absl::StrCat(file.path.string(), ":", lines.line_number()), status);
}

absl::Status CheckDocumentSize(const Reading& file) {
  std::error_code unreadable;  // Reading it will say why.
  const uintmax_t bytes = std::filesystem::file_size(file.path, unreadable);
  if (unreadable || bytes <= kMaxDocumentBytes) return absl::OkStatus();
  return absl::OutOfRangeError(absl::StrCat(file.path.string(), ": a file of this kind may hold ",
                                            kMaxDocumentBytes >> 20, " MiB; split this one"));
}

absl::Status ReadPlainText(Reading& file, PassageSplitter& out) {
  RETURN_IF_ERROR(out.StartSection("", file.title, file.url));
  return ForEachLine(file, [&](const std::string& line) {
    return TrimLeadingSpace(line).empty() ? out.EndParagraph() : out.AddText(line);
  });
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
