#include "tools/repartee/console.h"

#include <google/protobuf/util/json_util.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "src/base/status.h"
#include "src/text/utf8.h"

namespace repartee {
namespace {

bool progress_shown = false;

void WriteLine(std::string_view text, FILE* stream) {
  ShowProgress("");
  std::fputs((Printable(text) + "\n").c_str(), stream);
  std::fflush(stream);
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string printable;
  while (!text.empty()) {
    const auto [code, size] = FirstCharacter(text);
    const bool control =
        (code < 0x20 && code != '\n' && code != '\t') || (code >= 0x7F && code <= 0x9F);
    if (!text.starts_with("\r\n")) printable += control ? "\uFFFD" : text.substr(0, size);
    text.remove_prefix(size);
  }
  return printable;
}

void Print(std::string_view text) { WriteLine(text, stdout); }
void Note(std::string_view text) { WriteLine(text, stderr); }

absl::StatusOr<std::string> JsonOf(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  options.always_print_primitive_fields = true;
  std::string json;
  const auto status = google::protobuf::util::MessageToJsonString(message, &json, options);
  if (!status.ok()) return absl::InternalError(status.ToString());
  return json;
}

absl::Status PrintJson(const google::protobuf::Message& message) {
  ASSIGN_OR_RETURN(const std::string json, JsonOf(message));
  Print(json);  // Control characters are escaped already, so this changes none.
  return absl::OkStatus();
}

void ShowProgress(std::string_view text) {
  if ((text.empty() && !progress_shown) || isatty(STDERR_FILENO) == 0) return;
  // A line that wrapped could not be erased.
  std::fprintf(stderr, "\r\033[K%s", Printable(TruncateUtf8(text, 79)).c_str());
  progress_shown = !text.empty();
}

absl::StatusOr<std::string> ReadStandardInput() {
  if (isatty(STDIN_FILENO) != 0) Note("Reading text from the terminal. Ctrl-D ends it.");
  std::string text;
  char block[1 << 16];
  while (const size_t size = std::fread(block, 1, sizeof block, stdin)) text.append(block, size);
  if (std::ferror(stdin) != 0) return absl::ErrnoToStatus(errno, "standard input");
  RETURN_IF_ERROR(Annotate("standard input", CheckUtf8(text)));
  return text;
}

}  // namespace repartee
