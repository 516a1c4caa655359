// Standard input, output and error.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace google::protobuf {
class Message;
}

namespace repartee {

// `text` with U+FFFD for each bad byte, and for each control character but tab and newline, so that
// a model or a document cannot send commands to a terminal.
std::string Printable(std::string_view text);

// Each writes Printable(text) and a newline, and flushes: Print to standard output, Note to
// standard error.
void Print(std::string_view text);
void Note(std::string_view text);

// One line of JSON, with the proto's own field names and with zero values.
absl::StatusOr<std::string> JsonOf(const google::protobuf::Message& message);
absl::Status PrintJson(const google::protobuf::Message& message);

// Replaces the line of progress on standard error, if that is a terminal. Empty text removes it,
// as Print and Note do.
void ShowProgress(std::string_view text);

absl::StatusOr<std::string> ReadStandardInput();

}  // namespace repartee
