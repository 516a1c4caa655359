// The two ways in which vocabularies spell bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace repartee {

// Byte-level BPE gives each byte a printable character, such as "Ġ" for a space.
std::string ToByteAlphabet(std::string_view bytes);
// Nothing if `piece` has a character that stands for no byte.
std::optional<std::string> FromByteAlphabet(std::string_view piece);

// Byte fallback gives each byte a piece, such as "<0x0A>".
std::string FallbackPiece(unsigned char byte);
std::optional<char> FallbackByte(std::string_view piece);

}  // namespace repartee
