// What one call may ask for. docs/dialog.md and dialog.proto state these.
#pragma once

namespace repartee {

inline constexpr int kMaxCandidates = 256;  // Sampled, or given to Score.
inline constexpr int kMaxReplyTokens = 4096;
inline constexpr int kMaxStopStrings = 8;
inline constexpr int kMaxStopBytes = 256;
inline constexpr int kMaxQueries = 16;
inline constexpr int kMaxMessages = 10'000;
inline constexpr int kMaxTextBytes = 2 << 20;  // Of a conversation, and of the responses to score.

}  // namespace repartee
