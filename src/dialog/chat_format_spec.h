// The files in configs/formats, and which of them a checkpoint uses.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace repartee {

// docs/tokenizers.md describes each field.
struct FormatSpec {
  // What stands on each side of a turn's text.
  struct Frame {
    std::string before, after;
  };

  std::string name;
  std::vector<std::string> control_tokens, other_tokens;
  std::string begin;
  std::optional<std::string> default_system;
  Frame system, user, assistant;
  std::string reply;
  std::string end_of_turn;
  bool trim = false;

  std::vector<std::string> model_types, template_has, template_lacks;
};

// `name` is a format in configs/formats, in any letter case, or the path of a file.
absl::StatusOr<FormatSpec> ReadFormatSpec(std::string_view name);

// The one format that claims the checkpoint's model type, or else its chat template.
absl::StatusOr<FormatSpec> RecogniseFormat(const std::filesystem::path& folder);

}  // namespace repartee
