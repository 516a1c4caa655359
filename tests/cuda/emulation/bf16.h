#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace repartee::emulation {

// Reads the low 16 bits.
inline float FromBf16(uint32_t bits) { return std::bit_cast<float>(bits << 16); }

// Rounds to the nearest, and ties to even.
inline uint16_t RoundToBf16(float value) {
  if (std::isnan(value)) return 0x7FFF;
  const auto bits = std::bit_cast<uint32_t>(value);
  return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

}  // namespace repartee::emulation
