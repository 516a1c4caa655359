#pragma once

#include <algorithm>
#include <span>

#include "src/base/token.h"

namespace repartee {

inline void Append(Tokens& tokens, std::span<const Token> more) {
  tokens.insert(tokens.end(), more.begin(), more.end());
}

// The longest start that all of `sequences` share and that leaves each at least one token. There
// is at least one sequence, and none is empty.
inline Tokens SharedStart(std::span<const Tokens> sequences) {
  Tokens start = sequences.front();
  for (const Tokens& sequence : sequences) {
    start.erase(
        std::mismatch(start.begin(), start.end(), sequence.begin(), sequence.end() - 1).first,
        start.end());
  }
  return start;
}

}  // namespace repartee
