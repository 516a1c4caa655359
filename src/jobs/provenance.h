// What made a file of results. It is kept beside them, in NAME.meta.json.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace repartee {

// The version of result rows and of the file beside them.
inline constexpr int kResultFormat = 1;

struct Provenance {
  // All that is known to decide a result, such as "model" and "options.seed".
  std::map<std::string, std::string> settings;
  // What the server gave for a fixed text. It shows changes that no setting does, such as new
  // weights under an old name, or another system prompt on a server elsewhere.
  std::vector<double> check;
  std::string device;
  double safety_threshold = 0;  // The server's.

  std::string SettingsDigest() const;
};

// Names what would make results from `now` differ from those of `before`. Empty if nothing would.
std::string Difference(const Provenance& before, const Provenance& now);

// Unset if `results` has no such file beside it.
absl::StatusOr<std::optional<Provenance>> ReadProvenance(const std::filesystem::path& results);
absl::Status WriteProvenance(const Provenance& provenance, const std::filesystem::path& results);

}  // namespace repartee
