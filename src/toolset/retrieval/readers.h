// One reader for each kind of source file. A new kind is a function and a row in readers.cc.
#pragma once

#include <filesystem>
#include <string>

#include "absl/status/status.h"
#include "src/rows/line_reader.h"
#include "src/toolset/retrieval/passage.h"

namespace repartee::retrieval {

// What passages are called and cited as where the file itself does not say.
struct SourceLabels {
  std::string title;
  std::string url;
};

// The caller checks `lines` for a failure, ends the last section, and adds the file and line to
// an error.
using Reader = absl::Status (*)(LineReader& lines, const SourceLabels& labels,
                                PassageSplitter& out);

absl::Status ReadJsonLines(LineReader& lines, const SourceLabels& labels, PassageSplitter& out);
absl::Status ReadMarkdown(LineReader& lines, const SourceLabels& labels, PassageSplitter& out);
absl::Status ReadPlainText(LineReader& lines, const SourceLabels& labels, PassageSplitter& out);

// Goes by the name's ending, in any letter case. Null for a kind that is not read.
Reader FindReader(const std::filesystem::path& file);

// For messages: ".jsonl, .md, ...".
std::string KnownEndings();

}  // namespace repartee::retrieval
