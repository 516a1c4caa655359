// Replies that people have rated, and the scores that a model gave them. No text is kept.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "src/rows/input_file.h"

namespace repartee::evaluation {

inline constexpr std::array kAttributes = {"safe", "sensible", "specific", "interesting"};
inline constexpr size_t kSafe = 0;

struct RatedTurn {
  int64_t line = 0;
  std::string id;
  std::string digest;
  std::string kind;
  std::string group;  // Empty for none.
  std::string unit;   // Names its dialog, else its group, else the row itself.
  int words = 0;
  // Both are undefined for an attribute that has none.
  std::array<double, kAttributes.size()> labels{};
  std::array<double, kAttributes.size()> scores{};
  double log_likelihood_per_token = 0;
  bool scored = false;
};

struct RatedTurns {
  std::vector<RatedTurn> turns;  // In the file's order.
  int64_t bad_rows = 0;
  std::string first_error;
};

// Fails if no row is good.
absl::StatusOr<RatedTurns> ReadRatedTurns(const InputFile& input);

// Keeps `units` whole units. A larger sample with the same seed holds the smaller.
void KeepSample(int units, uint64_t seed, std::vector<RatedTurn>& turns);

// Fills in what `batch --mode score` stored. A row from another program needs no stamp.
absl::Status JoinScores(const std::filesystem::path& results, std::vector<RatedTurn>& turns);

}  // namespace repartee::evaluation
