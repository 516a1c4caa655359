// text_driver FOLDER [FORMAT] reads one JSON object a line, with `text` or `messages`. It prints
// the load time, then for each line the ids, their decoding in hexadecimal and the encoding time.
#include <chrono>
#include <iostream>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "tests/text/prompt.h"

namespace repartee {
namespace {

using Clock = std::chrono::steady_clock;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

absl::Status Run(const char* folder, const char* format_name) {
  Clock::time_point start = Clock::now();
  ASSIGN_OR_RETURN(const std::unique_ptr<Tokenizer> tokenizer, LoadTokenizer(folder));
  std::cout << SecondsSince(start) << '\n';
  const absl::StatusOr<ChatFormat> format =
      ChatFormat::ForCheckpoint(folder, *tokenizer, format_name);
  for (std::string line; std::getline(std::cin, line);) {
    ASSIGN_OR_RETURN(JsonFields request, JsonFields::Parse(line, "the request"));
    if (!request.Has("text")) RETURN_IF_ERROR(format.status());
    const std::string text = request.Text("text", "");
    start = Clock::now();
    ASSIGN_OR_RETURN(const Tokens ids, request.Has("text") ? tokenizer->EncodeRaw(text)
                                                           : PromptFor(*format, request));
    const double seconds = SecondsSince(start);
    std::cout << "[[" << absl::StrJoin(ids, ",") << "],\""
              << absl::BytesToHexString(tokenizer->Decode(ids)) << "\"," << seconds << "]\n";
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace repartee

int main(int argc, char** argv) {
  const absl::Status status = argc < 2 ? absl::InvalidArgumentError("usage: FOLDER [FORMAT]")
                                       : repartee::Run(argv[1], argc > 2 ? argv[2] : "");
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
