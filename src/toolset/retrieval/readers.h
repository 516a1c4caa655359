// One reader for each kind of source file. A new kind is a function and a row in readers.cc.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "src/toolset/retrieval/passage.h"

namespace repartee::retrieval {

// A file as it is being read.
struct Reading {
  std::filesystem::path path;  // As the user would name it.
  // What passages are called and cited as where the file itself does not say.
  std::string title;
  std::string url;
  int64_t bytes_read = 0;  // A reader that streams keeps this current.
};

// For a kind that is parsed whole.
inline constexpr size_t kMaxDocumentBytes = 16 << 20;

// An error names the file, and the line if there is one. The caller ends the last section.
using Reader = absl::Status (*)(Reading& file, PassageSplitter& out);

absl::Status ReadHtml(Reading& file, PassageSplitter& out);
absl::Status ReadMarkdown(Reading& file, PassageSplitter& out);
absl::Status ReadPlainText(Reading& file, PassageSplitter& out);
absl::Status ReadRows(Reading& file, PassageSplitter& out);  // JSON Lines or a table.

// Goes by the name's ending, in any letter case. Null for a kind that is not read.
Reader FindReader(const std::filesystem::path& file);

// Whether `file` is a table with no column to index, as a folder's spreadsheets often are.
bool IsTableWithoutText(const std::filesystem::path& file);

// For messages: ".jsonl, .md, ...".
std::string KnownEndings();

// For readers. Stops at the first error, and adds the file and the line to it.
absl::Status ForEachLine(Reading& file, absl::FunctionRef<absl::Status(const std::string&)> take);
absl::Status CheckDocumentSize(const Reading& file);

}  // namespace repartee::retrieval
