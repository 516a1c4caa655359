#include "src/text/tokenizer_files.h"

#include <algorithm>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "src/base/files.h"
#include "src/base/status.h"

namespace repartee {
namespace {

using nlohmann::json;
using Event = json::parse_event_t;

constexpr int kMostTokens = 1 << 22;

// Takes the vocabulary and the merges from the parser as they pass. As a tree of JSON values they
// would take several times the memory.
class TableReader {
 public:
  // Returns whether the parser should keep `value`.
  bool operator()(int depth, Event event, json& value) {
    if (event == Event::key && depth == 1) in_model_ = value == "model";
    if (event == Event::key && depth <= 2)
      table_ = in_model_ && depth == 2 ? value.get<std::string>() : "";
    if (depth != 3) return true;
    if (table_ == "vocab") return ReadPiece(event, value);
    if (table_ == "merges") return ReadMerge(event, value);
    return true;
  }

  StringList pieces, merges;
  Tokens ids;
  std::optional<size_t> bad_merge;

 private:
  bool ReadPiece(Event event, const json& value) {
    if (event == Event::key) pieces.Add(value.get_ref<const std::string&>());
    if (event != Event::value) return false;
    if (value.is_number_unsigned() && value.get<uint64_t>() < kMostTokens) {
      ids.push_back(value.get<Token>());
    }
    return true;  // Its key was not kept, so it is dropped too.
  }

  bool ReadMerge(Event event, const json& value) {
    if (event == Event::array_start) return true;
    if (value.is_array() && value.size() == 2 && value[0].is_string() && value[1].is_string()) {
      for (const json& side : value) merges.Add(side.get_ref<const std::string&>());
    } else if (value.is_string() &&
               std::ranges::count(value.get_ref<const std::string&>(), ' ') == 1) {
      const std::string_view pair = value.get_ref<const std::string&>();
      merges.Add(pair.substr(0, pair.find(' ')));
      merges.Add(pair.substr(pair.find(' ') + 1));
    } else if (!bad_merge) {
      bad_merge = merges.size() / 2;
    }
    return false;
  }

  bool in_model_ = false;
  std::string table_;
};

absl::StatusOr<JsonObject> ReadTokenizerJson(const std::filesystem::path& path,
                                             TableReader& tables) {
  const absl::StatusOr<std::string> text = ReadFile(path);
  if (absl::IsNotFound(text.status())) return JsonObject(json::object(), path);
  RETURN_IF_ERROR(text.status());
  try {
    return JsonObject(json::parse(*text, std::ref(tables)), path);
  } catch (const json::exception& cause) {
    return JsonSyntaxError(path, cause);
  }
}

AddedToken ReadAddedToken(const JsonObject& entry, Token id) {
  return {.spelling = entry.String("content"),
          .id = id,
          .lstrip = entry.Bool("lstrip"),
          .rstrip = entry.Bool("rstrip"),
          .single_word = entry.Bool("single_word"),
          .normalized = entry.Bool("normalized", !entry.Bool("special"))};
}

Token ReadId(const JsonObject& object, std::string_view name) {
  const std::vector<int64_t> id = object.Integers(name);
  if (id.size() == 1 && id[0] >= 0 && id[0] < kMostTokens) return static_cast<Token>(id[0]);
  object.Fail(name, "must be a token id");
  return 0;
}

// By id. Where the files disagree about one, the first has the say.
std::map<Token, AddedToken> DeclaredTokens(const TokenizerFiles& files) {
  std::map<Token, AddedToken> declared;
  for (const JsonObject& entry : files.tokenizer.Objects("added_tokens")) {
    const Token id = ReadId(entry, "id");
    declared.emplace(id, ReadAddedToken(entry, id));
  }
  const JsonObject decoder = files.config.Object("added_tokens_decoder");
  for (const std::string& name : decoder.Names()) {
    Token id = 0;
    if (!absl::SimpleAtoi(name, &id)) decoder.Fail(name, "is not a token id");
    declared.emplace(id, ReadAddedToken(decoder.Object(name), id));
  }
  for (const std::string& spelling : files.added.Names()) {
    const Token id = ReadId(files.added, spelling);
    declared.emplace(id, AddedToken{.spelling = spelling, .id = id});
  }
  return declared;
}

}  // namespace

absl::StatusOr<TokenizerFiles> ReadTokenizerFiles(const std::filesystem::path& folder) {
  TableReader tables;
  ASSIGN_OR_RETURN(JsonObject tokenizer, ReadTokenizerJson(folder / "tokenizer.json", tables));
  if (tables.ids.size() != tables.pieces.size()) {
    tokenizer.Fail("model.vocab", absl::StrCat("must give each piece an id under ", kMostTokens));
  }
  if (tables.bad_merge) {
    tokenizer.Fail(absl::StrCat("model.merges[", *tables.bad_merge, "]"),
                   R"(must be "a b" or ["a", "b"])");
  }
  RETURN_IF_ERROR(tokenizer.status());
  ASSIGN_OR_RETURN(JsonObject config, JsonObject::ReadIfPresent(folder / "tokenizer_config.json"));
  ASSIGN_OR_RETURN(JsonObject added, JsonObject::ReadIfPresent(folder / "added_tokens.json"));
  return TokenizerFiles{.tokenizer = std::move(tokenizer),
                        .config = std::move(config),
                        .added = std::move(added),
                        .vocabulary = Vocabulary(std::move(tables.pieces), tables.ids),
                        .merges = std::move(tables.merges)};
}

absl::StatusOr<std::vector<AddedToken>> ReadAddedTokens(
    const TokenizerFiles& files, int size,
    absl::FunctionRef<std::optional<Token>(std::string_view)> find) {
  std::map<Token, AddedToken> declared = DeclaredTokens(files);
  for (const JsonObject& file : {files.tokenizer, files.config, files.added}) {
    RETURN_IF_ERROR(file.status());
  }
  std::vector<AddedToken> tokens;
  for (auto& [id, token] : declared) {
    if (token.spelling.empty()) continue;
    // The reference numbers added tokens itself. If the files say otherwise, either may be meant.
    const std::optional<Token> known = find(token.spelling);
    const Token expected = known ? *known : size++;
    if (id != expected) {
      return absl::InvalidArgumentError(absl::StrCat("the added token ", token.spelling,
                                                     " has the id ", id,
                                                     ", but its place in the "
                                                     "vocabulary gives it ",
                                                     expected));
    }
    tokens.push_back(std::move(token));
  }
  return tokens;
}

std::vector<JsonObject> ReadSteps(const JsonObject& file, std::string_view name,
                                  std::string_view list) {
  if (!file.Has(name)) return {};
  const JsonObject part = file.Object(name);
  if (part.String("type") != "Sequence") return {part};
  part.AllowOnly({"type", list});
  return part.Objects(list);
}

std::pair<std::string, std::string> ReadReplacement(const JsonObject& step) {
  step.AllowOnly({"type", "pattern", "content"});
  const JsonObject pattern = step.Object("pattern");
  if (pattern.Has("Regex")) pattern.Refuse("Regex");
  if (pattern.String("String").empty()) pattern.Refuse("String");
  return {pattern.String("String"), step.String("content")};
}

}  // namespace repartee
