// Reads the JSON files that describe a checkpoint's tokenizer.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "src/checkpoint/json_fields.h"
#include "src/text/added_tokens.h"
#include "src/text/vocabulary.h"

namespace repartee {

struct TokenizerFiles {
  JsonFields tokenizer;  // tokenizer.json, with model.vocab and model.merges left empty.
  JsonFields config;     // tokenizer_config.json.
  JsonFields added;      // added_tokens.json, which older checkpoints have.
  Vocabulary vocabulary;
  StringList merges;  // Each merge's left piece, then its right.
};

// A missing file reads as an empty one.
absl::StatusOr<TokenizerFiles> ReadTokenizerFiles(const std::filesystem::path& folder);

// The added tokens of all three files. `find` looks in the model's own `size` pieces.
absl::StatusOr<std::vector<AddedToken>> ReadAddedTokens(
    TokenizerFiles& files, int size,
    absl::FunctionRef<std::optional<Token>(std::string_view)> find);

// The steps of the part `name` of tokenizer.json, where a Sequence keeps its own under `list`.
std::vector<JsonFields> ReadSteps(JsonFields& file, const std::string& name,
                                  const std::string& list);

// What a Replace step looks for, and what it puts there.
std::pair<std::string, std::string> ReadReplacement(JsonFields& step);

}  // namespace repartee
