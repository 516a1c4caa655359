#include "src/jobs/provenance.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "src/base/draft_file.h"
#include "src/base/files.h"
#include "src/base/status.h"
#include "src/jobs/digest.h"

namespace repartee {
namespace {

using Json = nlohmann::json;

std::filesystem::path Beside(const std::filesystem::path& results) {
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(results, error);
  return (error ? results : real).string() + ".meta.json";
}

bool ChecksAgree(const Provenance& before, const Provenance& now) {
  // One CPU repeats itself exactly. A GPU, or another kind of device, rounds in its own way.
  const bool exact = before.device == now.device && now.device.starts_with("CPU");
  const double tolerance = exact ? 1e-6 : 0.05;
  return std::ranges::equal(before.check, now.check, [&](double a, double b) {
    return std::abs(a - b) <= tolerance * std::max(1.0, std::abs(a));
  });
}

}  // namespace

std::string Provenance::SettingsDigest() const {
  return Digest(Json(settings).dump()).substr(0, 8);
}

std::string Difference(const Provenance& before, const Provenance& now) {
  std::map<std::string, std::pair<std::string, std::string>> both;
  for (const auto& [name, value] : before.settings) both[name].first = value;
  for (const auto& [name, value] : now.settings) both[name].second = value;
  std::vector<std::string> changes;
  for (const auto& [name, values] : both) {
    if (values.first == values.second) continue;
    changes.push_back(
        absl::StrCat(name, " was \"", values.first, "\" and is \"", values.second, "\""));
    if (name == "mode") return changes.back();  // The rest follow from it.
  }
  if (!changes.empty()) return absl::StrJoin(changes, "; ");
  if (ChecksAgree(before, now)) return "";
  return "the server now scores a fixed text differently, so its weights or prompts have changed";
}

absl::StatusOr<std::optional<Provenance>> ReadProvenance(const std::filesystem::path& results) {
  const std::filesystem::path path = Beside(results);
  if (!Exists(path)) return std::nullopt;
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  try {
    const Json stored = Json::parse(text);
    if (stored.at("format") == kResultFormat) {
      return Provenance{stored.at("settings"), stored.at("check"), stored.at("device"),
                        stored.at("safety_threshold")};
    }
  } catch (const Json::exception&) {
    return absl::FailedPreconditionError(path.string() + " is not a record of a run's settings");
  }
  return absl::FailedPreconditionError(path.string() + " is in another version's format");
}

absl::Status WriteProvenance(const Provenance& provenance, const std::filesystem::path& results) {
  const Json stored = {{"format", kResultFormat},
                       {"settings", provenance.settings},
                       {"check", provenance.check},
                       {"device", provenance.device},
                       {"safety_threshold", provenance.safety_threshold}};
  return ReplaceFile(Beside(results), stored.dump(2) + '\n');
}

}  // namespace repartee
