#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace repartee {

// Reads the fields of an object in a JSON file. An absent or null field gives its fallback. So does
// one of the wrong type, and the first such fault in the file is kept for status(), so a reader
// checks once, at its end. Copies and children share the file. Not thread-safe.
class JsonObject {
 public:
  // The file may hold comments.
  static absl::StatusOr<JsonObject> Read(const std::filesystem::path& path);
  // A missing file is an empty object.
  static absl::StatusOr<JsonObject> ReadIfPresent(const std::filesystem::path& path);
  // `root` came from the file at `path`.
  JsonObject(nlohmann::json root, const std::filesystem::path& path);

  bool Has(std::string_view name) const;
  bool IsString(std::string_view name) const;
  std::vector<std::string> Names() const;

  bool Bool(std::string_view name, bool fallback = false) const;
  double Number(std::string_view name, double fallback = 0) const;
  std::string String(std::string_view name, std::string_view fallback = "") const;
  JsonObject Object(std::string_view name) const;
  // A lone value counts as a list of one.
  std::vector<int64_t> Integers(std::string_view name) const;
  std::vector<std::string> Strings(std::string_view name) const;
  std::vector<JsonObject> Objects(std::string_view name) const;

  // Records a fault in the field `name`. `problem` is a predicate, such as "must be a string".
  void Fail(std::string_view name, std::string_view problem) const;
  // Records that the field's present value is not implemented.
  void Refuse(std::string_view name) const;
  // Records a fault if the object has any other field.
  void AllowOnly(std::initializer_list<std::string_view> names) const;
  absl::Status status() const;

 private:
  struct File;
  using TypeTest = bool (nlohmann::json::*)() const noexcept;

  JsonObject Child(const nlohmann::json* value, std::string_view name) const;
  const nlohmann::json* Field(std::string_view name) const;
  const nlohmann::json* Typed(std::string_view name, TypeTest test, std::string_view type) const;
  std::vector<const nlohmann::json*> List(std::string_view name, TypeTest test,
                                          std::string_view type) const;

  std::shared_ptr<File> file_;
  const nlohmann::json* value_;  // Null for an absent object.
  std::string place_;            // Such as "model."
};

// The error for a file that nlohmann/json could not parse.
absl::Status JsonSyntaxError(const std::filesystem::path& path, const std::exception& cause);

}  // namespace repartee
