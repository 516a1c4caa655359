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

absl::StatusOr<JsonFields> ReadTokenizerJson(const std::filesystem::path& path,
                                             TableReader& tables) {
  const absl::StatusOr<std::string> text = ReadFile(path);
  if (absl::IsNotFound(text.status())) return JsonFields::FromJson(json::object(), path);
  RETURN_IF_ERROR(text.status());
  try {
    return JsonFields::FromJson(json::parse(*text, std::ref(tables)), path);
  } catch (const json::exception& cause) {
    return JsonSyntaxError(path, cause);
  }
}

AddedToken ReadAddedToken(JsonFields entry, Token id) {
  return {.spelling = entry.Text("content", ""),
          .id = id,
          .lstrip = entry.Flag("lstrip", false),
          .rstrip = entry.Flag("rstrip", false),
          .single_word = entry.Flag("single_word", false),
          .normalized = entry.Flag("normalized", !entry.Flag("special", false))};
}

// By id. Where the files disagree about one, the first has the say.
std::map<Token, AddedToken> DeclaredTokens(TokenizerFiles& files) {
  std::map<Token, AddedToken> declared;
  for (JsonFields& entry : files.tokenizer.Objects("added_tokens")) {
    const Token id = entry.Integer("id", 0, kMostTokens);
    declared.emplace(id, ReadAddedToken(entry, id));
  }
  JsonFields decoder = files.config.Object("added_tokens_decoder");
  for (const std::string& name : decoder.Names()) {
    Token id = 0;
    if (!absl::SimpleAtoi(name, &id)) decoder.Fail(name, "is not a token id");
    declared.emplace(id, ReadAddedToken(decoder.Object(name), id));
  }
  for (const std::string& spelling : files.added.Names()) {
    const Token id = files.added.Integer(spelling, 0, kMostTokens);
    declared.emplace(id, AddedToken{.spelling = spelling, .id = id});
  }
  return declared;
}

}  // namespace

absl::StatusOr<TokenizerFiles> ReadTokenizerFiles(const std::filesystem::path& folder) {
  TableReader tables;
  ASSIGN_OR_RETURN(JsonFields tokenizer, ReadTokenizerJson(folder / "tokenizer.json", tables));
  if (tables.ids.size() != tables.pieces.size()) {
    tokenizer.Fail("model.vocab", absl::StrCat("must give each piece an id under ", kMostTokens));
  }
  if (tables.bad_merge) {
    tokenizer.Fail(absl::StrCat("model.merges[", *tables.bad_merge, "]"),
                   R"(must be "a b" or ["a", "b"])");
  }
  RETURN_IF_ERROR(tokenizer.status());
  ASSIGN_OR_RETURN(JsonFields config, JsonFields::LoadIfPresent(folder / "tokenizer_config.json"));
  ASSIGN_OR_RETURN(JsonFields added, JsonFields::LoadIfPresent(folder / "added_tokens.json"));
  return TokenizerFiles{.tokenizer = std::move(tokenizer),
                        .config = std::move(config),
                        .added = std::move(added),
                        .vocabulary = Vocabulary(std::move(tables.pieces), tables.ids),
                        .merges = std::move(tables.merges)};
}

absl::StatusOr<std::vector<AddedToken>> ReadAddedTokens(
    TokenizerFiles& files, int size,
    absl::FunctionRef<std::optional<Token>(std::string_view)> find) {
  std::map<Token, AddedToken> declared = DeclaredTokens(files);
  for (const JsonFields* file : {&files.tokenizer, &files.config, &files.added}) {
    RETURN_IF_ERROR(file->status());
  }
  std::vector<AddedToken> tokens;
  for (auto& [id, token] : declared) {
    if (token.spelling.empty()) continue;
    // The reference numbers added tokens itself. If the files say otherwise, either may be meant.
    const std::optional<Token> known = find(token.spelling);
    const Token expected = known ? *known : size++;
    if (id != expected) {
      return absl::InvalidArgumentError(absl::StrCat("the added token ", Quoted(token.spelling),
                                                     " has the id ", id,
                                                     ", but its place in the "
                                                     "vocabulary gives it ",
                                                     expected));
    }
    tokens.push_back(std::move(token));
  }
  return tokens;
}

std::vector<JsonFields> ReadSteps(JsonFields& file, const std::string& name,
                                  const std::string& list) {
  JsonFields part = file.Object(name);
  if (!file.Has(name)) return {};
  if (part.Text("type", "") != "Sequence") return {part};
  return part.Objects(list);
}

std::pair<std::string, std::string> ReadReplacement(JsonFields& step) {
  JsonFields pattern = step.Object("pattern");
  if (pattern.Has("Regex")) pattern.Refuse("Regex");
  if (pattern.Text("String", "").empty()) pattern.Refuse("String");
  return {pattern.Text("String", ""), step.Text("content", "")};
}

}  // namespace repartee
