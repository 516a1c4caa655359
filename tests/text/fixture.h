// Copies of the tokenizers in tests/fixtures/tokenizers that a test may edit.
#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <string>
#include <vector>

#include "src/base/files.h"
#include "src/checkpoint/json_fields.h"
#include "src/text/tokenizer.h"
#include "tests/status_matchers.h"

namespace repartee {

class TokenizerFolder {
 public:
  explicit TokenizerFolder(const std::string& fixture) {
    static int count = 0;
    path_ = testing::TempDir() + "text" + std::to_string(getpid()) + "_" + std::to_string(count++);
    std::filesystem::copy(REPARTEE_SOURCE_DIR "/tests/fixtures/tokenizers/" + fixture, path_);
  }
  TokenizerFolder(const TokenizerFolder&) = delete;
  ~TokenizerFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }
  absl::StatusOr<std::unique_ptr<Tokenizer>> Load() const { return LoadTokenizer(path_); }
  // The `texts` or `chats` of reference.json.
  std::vector<JsonFields> Reference(const std::string& kind) const {
    return JsonFields::Load(path_ / "reference.json").value().Objects(kind);
  }

  std::string Read(const std::string& name) const { return ReadFile(path_ / name).value(); }
  // Returns the file's path.
  std::string Write(const std::string& name, const std::string& bytes) const {
    std::ofstream(path_ / name, std::ios::binary) << bytes;
    return path_ / name;
  }
  void ReplaceFirst(const std::string& name, const std::string& from, const std::string& to) const {
    std::string bytes = Read(name);
    ASSERT_NE(bytes.find(from), bytes.npos) << from;
    Write(name, bytes.replace(bytes.find(from), from.size(), to));
  }

 private:
  std::filesystem::path path_;
};

inline Tokens ReferenceIds(JsonFields& entry) {
  const std::vector<int64_t> ids = entry.Counts("ids");
  return {ids.begin(), ids.end()};
}

// Text in NFC that is thick with white space and with the spellings of control tokens.
inline std::string RandomText(std::mt19937& random) {
  static const std::vector<std::string> parts = {
      " ",    "  ",         "\n",           "\r\n",       "\t",
      "the",  "e",          "'s",           "12",         "?",
      "é",    "你",         "🦊",         "\u00a0",     "<",
      "|>",   "<|im_end|>", "<|im_start|>", "<|eot_id|>", "<think>",
      "</s>", "<unk>",      "RESPONSE",     "SAFE",       "UN"};
  std::string text;
  for (size_t count = random() % 12; count > 0; --count) text += parts[random() % parts.size()];
  return text;
}

inline int CountControls(const Tokenizer& tokenizer, const Tokens& tokens) {
  int count = 0;
  for (const Token token : tokens) count += tokenizer.IsControl(token);
  return count;
}

}  // namespace repartee
