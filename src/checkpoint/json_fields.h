#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace repartee {

// Far above any real config, index or tensor header, and small enough to parse in any shape.
inline constexpr int64_t kMaxJsonBytes = 4 << 20;

// Reads the fields of an untrusted JSON object. A null field counts as absent. A call that fails
// returns a harmless value, and the first failure in the document is kept for status().
class JsonFields {
 public:
  static absl::StatusOr<JsonFields> Load(const std::filesystem::path& path);
  // A missing file reads as an empty object.
  static absl::StatusOr<JsonFields> LoadIfPresent(const std::filesystem::path& path);
  // `source` begins each error message.
  static absl::StatusOr<JsonFields> Parse(std::string_view text, std::string source);
  static absl::StatusOr<JsonFields> FromJson(nlohmann::json root, std::string source);

  bool Has(const std::string& name) const;
  bool IsNull(const std::string& name) const;  // Present, and null.
  bool IsText(const std::string& name) const;
  bool IsList(const std::string& name) const;
  std::vector<std::string> Names() const;

  // A field with no `fallback` is required.
  int Integer(const std::string& name, int least, int most, std::optional<int> fallback = {});
  double Positive(const std::string& name, std::optional<double> fallback = {});
  double Number(const std::string& name, double fallback);
  bool Flag(const std::string& name, bool fallback);
  std::string Text(const std::string& name, const std::optional<std::string>& fallback = {});
  // These are empty when absent.
  std::vector<std::string> Texts(const std::string& name);
  std::vector<int64_t> Counts(const std::string& name);
  JsonFields Object(const std::string& name);
  std::vector<JsonFields> Objects(const std::string& name);

  void Ignore(std::initializer_list<const char*> names);
  // `problem` continues a sentence that begins with the field's name.
  void Fail(const std::string& name, const std::string& problem);
  // Fails because the field's value is not implemented.
  void Refuse(const std::string& name);
  // Fails if a field was neither read nor ignored. Names that begin with `_` are private notes.
  void RefuseUnread();

  absl::Status status() const;

 private:
  struct Document;
  using Json = nlohmann::json;

  JsonFields(std::shared_ptr<Document> document, const Json& object, std::string prefix);
  // Null when the field is absent, or is not `wanted`.
  template <typename Test>
  const Json* Take(const std::string& name, bool required, const std::string& wanted, Test test);

  std::shared_ptr<Document> document_;
  const Json* object_;
  std::string prefix_;  // The path from the root, such as "rope_scaling.".
  std::set<std::string> read_;
};

// The error for text from `source` that the JSON library could not parse.
absl::Status JsonSyntaxError(const std::string& source, const std::exception& error);

// `text` from a file, cut short and escaped so that it is safe in a message.
std::string Quoted(std::string_view text);

}  // namespace repartee
