#include "src/text/byte_alphabet.h"

#include <array>
#include <charconv>

#include "absl/strings/str_format.h"
#include "src/text/utf8.h"

namespace repartee {
namespace {

// Printable Latin-1 bytes stand for themselves. The other 68 take U+0100 and on, in order.
struct Alphabet {
  constexpr Alphabet() {
    byte_of.fill(-1);
    int spare = 256;
    for (int byte = 0; byte < 256; ++byte) {
      const bool printable = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
      code_of[byte] = printable ? byte : spare++;
      byte_of[code_of[byte]] = byte;
    }
  }

  std::array<int, 256> code_of{};
  std::array<int, 256 + 68> byte_of{};
};

constexpr Alphabet kAlphabet;

}  // namespace

std::string ToByteAlphabet(std::string_view bytes) {
  std::string piece;
  for (const char byte : bytes)
    AppendUtf8(kAlphabet.code_of[static_cast<unsigned char>(byte)], piece);
  return piece;
}

std::optional<std::string> FromByteAlphabet(std::string_view piece) {
  std::string bytes;
  while (!piece.empty()) {
    const auto [code, size] = FirstCharacter(piece);
    if (code < 0 || code >= std::ssize(kAlphabet.byte_of) || kAlphabet.byte_of[code] < 0) {
      return std::nullopt;
    }
    bytes += static_cast<char>(kAlphabet.byte_of[code]);
    piece.remove_prefix(size);
  }
  return bytes;
}

std::string FallbackPiece(unsigned char byte) { return absl::StrFormat("<0x%02X>", byte); }

std::optional<char> FallbackByte(std::string_view piece) {
  if (piece.size() != 6 || !piece.starts_with("<0x") || !piece.ends_with('>')) return std::nullopt;
  unsigned char byte = 0;
  if (std::from_chars(&piece[3], &piece[5], byte, 16).ptr != &piece[5]) return std::nullopt;
  return static_cast<char>(byte);
}

}  // namespace repartee
