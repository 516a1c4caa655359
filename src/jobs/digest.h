// Hashes that are the same on every machine and in every version, since files store them.
#pragma once

#include <cstdint>
#include <string>

#include "src/rows/turn_row.h"

namespace repartee {

// 16 hexadecimal digits.
std::string Digest(const std::string& text);
// Of a row's conversation and response.
std::string Digest(const TurnRow& row);

// A random number that depends only on `seed` and `name`.
uint64_t SeededHash(uint64_t seed, const std::string& name);

}  // namespace repartee
