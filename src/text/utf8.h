// UTF-8 checks and repairs. The CMake target is repartee_utf8.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace repartee {

// Surrogates, overlong forms and code points past U+10FFFF are not valid.
bool IsValidUtf8(std::string_view bytes);
// INVALID_ARGUMENT, with the offset of the first bad byte, unless `bytes` is valid.
absl::Status CheckUtf8(std::string_view bytes);

// Replaces each byte that is not part of a valid character with U+FFFD.
std::string RepairUtf8(std::string_view bytes);

// `bytes` without a last character that was begun but not finished.
std::string_view DropUnfinishedUtf8(std::string_view bytes);

// The longest prefix of `text` that has at most `max_bytes` bytes and cuts no character.
std::string_view TruncateUtf8(std::string_view text, size_t max_bytes);

// A code point and the bytes it takes. A bad byte has code -1 and size 1.
struct Utf8Character {
  int code;
  size_t size;
};
// `bytes` must not be empty.
Utf8Character FirstCharacter(std::string_view bytes);
Utf8Character LastCharacter(std::string_view bytes);

// `code` must be a Unicode scalar value.
void AppendUtf8(int code, std::string& text);

// Removes Unicode's White_Space characters from one end of `text`.
std::string_view TrimLeadingSpace(std::string_view text);
std::string_view TrimTrailingSpace(std::string_view text);

}  // namespace repartee
