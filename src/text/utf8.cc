#include "src/text/utf8.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"

namespace repartee {
namespace {

constexpr size_t kLongestCharacter = 4;

size_t ValidPrefixSize(std::string_view bytes) {
  size_t at = 0;
  while (at < bytes.size()) {
    if (static_cast<unsigned char>(bytes[at]) < 0x80) {
      ++at;
      continue;
    }
    const Utf8Character character = FirstCharacter(bytes.substr(at));
    if (character.code < 0) break;
    at += character.size;
  }
  return at;
}

// From the last byte that can begin a character. `bytes` is not empty.
std::string_view LastSequence(std::string_view bytes) {
  size_t size = 1;
  while (size < std::min(kLongestCharacter, bytes.size()) &&
         utf8proc_utf8class[static_cast<unsigned char>(bytes[bytes.size() - size])] == 0) {
    ++size;
  }
  return bytes.substr(bytes.size() - size);
}

bool IsSpace(int code) {
  if ((code >= '\t' && code <= '\r') || code == 0x85) return true;
  const utf8proc_category_t category = utf8proc_category(code);
  return category == UTF8PROC_CATEGORY_ZS || category == UTF8PROC_CATEGORY_ZL ||
         category == UTF8PROC_CATEGORY_ZP;
}

}  // namespace

Utf8Character FirstCharacter(std::string_view bytes) {
  utf8proc_int32_t code = -1;
  const utf8proc_ssize_t size =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(bytes.data()),
                       static_cast<utf8proc_ssize_t>(bytes.size()), &code);
  if (size <= 0) return {.code = -1, .size = 1};
  return {.code = code, .size = static_cast<size_t>(size)};
}

Utf8Character LastCharacter(std::string_view bytes) {
  const std::string_view last = LastSequence(bytes);
  const Utf8Character character = FirstCharacter(last);
  return character.size == last.size() ? character : Utf8Character{.code = -1, .size = 1};
}

void AppendUtf8(int code, std::string& text) {
  std::array<utf8proc_uint8_t, kLongestCharacter> bytes{};
  const utf8proc_ssize_t size = utf8proc_encode_char(code, bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), size);
}

bool IsValidUtf8(std::string_view bytes) { return ValidPrefixSize(bytes) == bytes.size(); }

absl::Status CheckUtf8(std::string_view bytes) {
  const size_t valid = ValidPrefixSize(bytes);
  if (valid == bytes.size()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("the text is not valid UTF-8 at byte ", valid));
}

std::string RepairUtf8(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (true) {
    const size_t valid = ValidPrefixSize(bytes);
    text += bytes.substr(0, valid);
    if (valid == bytes.size()) return text;
    text += "\uFFFD";
    bytes.remove_prefix(valid + 1);
  }
}

std::string_view DropUnfinishedUtf8(std::string_view bytes) {
  if (bytes.empty()) return bytes;
  const std::string_view last = LastSequence(bytes);
  const int needed = +utf8proc_utf8class[static_cast<unsigned char>(last.front())];
  if (static_cast<int>(last.size()) < needed) bytes.remove_suffix(last.size());
  return bytes;
}

std::string_view TruncateUtf8(std::string_view text, size_t max_bytes) {
  return text.size() <= max_bytes ? text : DropUnfinishedUtf8(text.substr(0, max_bytes));
}

std::string_view TrimLeadingSpace(std::string_view text) {
  while (!text.empty()) {
    const Utf8Character first = FirstCharacter(text);
    if (!IsSpace(first.code)) break;
    text.remove_prefix(first.size);
  }
  return text;
}

std::string_view TrimTrailingSpace(std::string_view text) {
  while (!text.empty()) {
    const Utf8Character last = LastCharacter(text);
    if (!IsSpace(last.code)) break;
    text.remove_suffix(last.size);
  }
  return text;
}

}  // namespace repartee
