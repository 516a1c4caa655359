#include "src/text/json_object.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "src/base/files.h"
#include "src/base/status.h"
#include "src/text/utf8.h"

namespace repartee {

using nlohmann::json;

struct JsonObject::File {
  File(json parsed, std::string name) : root(std::move(parsed)), path(std::move(name)) {}

  json root;
  std::string path;
  absl::Status status;
};

absl::Status JsonSyntaxError(const std::filesystem::path& path, const std::exception& cause) {
  constexpr size_t kLongestCause = 300;  // It quotes the file.
  return absl::InvalidArgumentError(
      absl::StrCat(path.string(),
                   " is not valid JSON: ", RepairUtf8(TruncateUtf8(cause.what(), kLongestCause))));
}

absl::StatusOr<JsonObject> JsonObject::Read(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  try {
    JsonObject object(
        json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true), path);
    RETURN_IF_ERROR(object.status());
    return object;
  } catch (const json::exception& cause) {
    return JsonSyntaxError(path, cause);
  }
}

absl::StatusOr<JsonObject> JsonObject::ReadIfPresent(const std::filesystem::path& path) {
  absl::StatusOr<JsonObject> object = Read(path);
  if (absl::IsNotFound(object.status())) return JsonObject(json::object(), path);
  return object;
}

JsonObject::JsonObject(json root, const std::filesystem::path& path)
    : file_(std::make_shared<File>(std::move(root), path.string())), value_(&file_->root) {
  if (value_->is_object()) return;
  value_ = nullptr;
  Fail("the file", "must hold a JSON object");
}

JsonObject JsonObject::Child(const json* value, std::string_view name) const {
  JsonObject child = *this;
  child.value_ = value;
  child.place_.append(name).append(".");
  return child;
}

const json* JsonObject::Field(std::string_view name) const {
  if (value_ == nullptr) return nullptr;
  const auto field = value_->find(name);
  return field == value_->end() || field->is_null() ? nullptr : &*field;
}

const json* JsonObject::Typed(std::string_view name, TypeTest test, std::string_view type) const {
  const json* field = Field(name);
  if (field == nullptr || (field->*test)()) return field;
  Fail(name, std::string("must be ").append(type));
  return nullptr;
}

std::vector<const json*> JsonObject::List(std::string_view name, TypeTest test,
                                          std::string_view type) const {
  const json* field = Field(name);
  if (field == nullptr) return {};
  std::vector<const json*> items = {field};
  if (field->is_array()) {
    items.clear();
    for (const json& item : *field) items.push_back(&item);
  }
  if (std::ranges::all_of(items, test)) return items;
  Fail(name, std::string("must be a list of ").append(type));
  return {};
}

bool JsonObject::Has(std::string_view name) const { return Field(name) != nullptr; }

bool JsonObject::IsString(std::string_view name) const {
  const json* field = Field(name);
  return field != nullptr && field->is_string();
}

std::vector<std::string> JsonObject::Names() const {
  std::vector<std::string> names;
  if (value_ == nullptr) return names;
  for (const auto& field : value_->items()) names.push_back(field.key());
  return names;
}

bool JsonObject::Bool(std::string_view name, bool fallback) const {
  const json* field = Typed(name, &json::is_boolean, "true or false");
  return field != nullptr ? field->get<bool>() : fallback;
}

double JsonObject::Number(std::string_view name, double fallback) const {
  const json* field = Typed(name, &json::is_number, "a number");
  return field != nullptr ? field->get<double>() : fallback;
}

std::string JsonObject::String(std::string_view name, std::string_view fallback) const {
  const json* field = Typed(name, &json::is_string, "a string");
  return field != nullptr ? field->get<std::string>() : std::string(fallback);
}

JsonObject JsonObject::Object(std::string_view name) const {
  return Child(Typed(name, &json::is_object, "an object"), name);
}

std::vector<int64_t> JsonObject::Integers(std::string_view name) const {
  std::vector<int64_t> integers;
  for (const json* item : List(name, &json::is_number_integer, "whole numbers")) {
    integers.push_back(item->get<int64_t>());
  }
  return integers;
}

std::vector<std::string> JsonObject::Strings(std::string_view name) const {
  std::vector<std::string> strings;
  for (const json* item : List(name, &json::is_string, "strings")) {
    strings.push_back(item->get<std::string>());
  }
  return strings;
}

std::vector<JsonObject> JsonObject::Objects(std::string_view name) const {
  std::vector<JsonObject> objects;
  for (const json* item : List(name, &json::is_object, "objects")) {
    objects.push_back(Child(item, absl::StrCat(std::string(name), "[", objects.size(), "]")));
  }
  return objects;
}

void JsonObject::Fail(std::string_view name, std::string_view problem) const {
  file_->status.Update(absl::InvalidArgumentError(
      absl::StrCat(file_->path, ": ", place_, std::string(name), " ", std::string(problem))));
}

void JsonObject::Refuse(std::string_view name) const {
  const json* field = Field(name);
  if (field == nullptr) return Fail(name, "is missing");
  const std::string value = field->is_primitive() ? " " + field->dump() : "";
  file_->status.Update(absl::UnimplementedError(
      absl::StrCat(file_->path, ": ", place_, std::string(name), value, " is not implemented")));
}

void JsonObject::AllowOnly(std::initializer_list<std::string_view> names) const {
  for (const std::string& name : Names()) {
    if (Has(name) && std::ranges::find(names, name) == names.end()) {
      Fail(name, "is not a known field");
    }
  }
}

absl::Status JsonObject::status() const { return file_->status; }

}  // namespace repartee
