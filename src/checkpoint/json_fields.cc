#include "src/checkpoint/json_fields.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "src/base/files.h"
#include "src/base/status.h"

namespace repartee {

struct JsonFields::Document {
  Document(Json parsed, std::string name) : root(std::move(parsed)), source(std::move(name)) {}

  Json root;
  std::string source;
  absl::Status first_failure;
};

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 120;
  return absl::StrCat("\"", absl::CHexEscape(std::string(text.substr(0, kLongest))),
                      text.size() > kLongest ? "...\"" : "\"");
}

absl::StatusOr<JsonFields> JsonFields::Load(const std::filesystem::path& path) {
  std::error_code unreadable;
  if (std::filesystem::file_size(path, unreadable) > kMaxJsonBytes && !unreadable) {
    return absl::InvalidArgumentError(
        absl::StrCat(path.string(), " is larger than the limit of ", kMaxJsonBytes, " bytes"));
  }
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  return Parse(text, path.string());
}

absl::StatusOr<JsonFields> JsonFields::LoadIfPresent(const std::filesystem::path& path) {
  absl::StatusOr<JsonFields> fields = Load(path);
  return absl::IsNotFound(fields.status()) ? FromJson(Json::object(), path.string()) : fields;
}

absl::Status JsonSyntaxError(const std::string& source, const std::exception& error) {
  // The rest of the library's message repeats the file's bytes.
  const std::string cause = error.what();
  return absl::InvalidArgumentError(absl::StrCat(
      source, " is not valid UTF-8 JSON: ", cause.substr(0, cause.find("; last read"))));
}

absl::StatusOr<JsonFields> JsonFields::Parse(std::string_view text, std::string source) {
  Json root;
  try {
    root = Json::parse(text);
  } catch (const Json::exception& error) {
    return JsonSyntaxError(source, error);
  }
  return FromJson(std::move(root), std::move(source));
}

absl::StatusOr<JsonFields> JsonFields::FromJson(Json root, std::string source) {
  if (!root.is_object()) return absl::InvalidArgumentError(source + " is not a JSON object");
  const auto document = std::make_shared<Document>(std::move(root), std::move(source));
  return JsonFields(document, document->root, "");
}

JsonFields::JsonFields(std::shared_ptr<Document> document, const Json& object, std::string prefix)
    : document_(std::move(document)), object_(&object), prefix_(std::move(prefix)) {}

bool JsonFields::Has(const std::string& name) const {
  const auto field = object_->find(name);
  return field != object_->end() && !field->is_null();
}

bool JsonFields::IsNull(const std::string& name) const {
  return object_->contains(name) && !Has(name);
}

bool JsonFields::IsText(const std::string& name) const {
  return Has(name) && object_->at(name).is_string();
}

bool JsonFields::IsList(const std::string& name) const {
  return Has(name) && object_->at(name).is_array();
}

std::vector<std::string> JsonFields::Names() const {
  std::vector<std::string> names;
  for (auto field = object_->begin(); field != object_->end(); ++field) {
    if (!field->is_null()) names.push_back(field.key());
  }
  return names;
}

template <typename Test>
const nlohmann::json* JsonFields::Take(const std::string& name, bool required,
                                       const std::string& wanted, Test test) {
  read_.insert(name);
  if (!Has(name)) {
    if (required) Fail(name, "is missing");
    return nullptr;
  }
  const Json& value = object_->at(name);
  if (test(value)) return &value;
  Fail(name, "must be " + wanted);
  return nullptr;
}

int JsonFields::Integer(const std::string& name, int least, int most, std::optional<int> fallback) {
  const Json* value =
      Take(name, !fallback, absl::StrCat("a whole number from ", least, " to ", most),
           [&](const Json& json) {
             const double number = json.is_number() ? json.get<double>() : NAN;
             return number >= least && number <= most && number == std::floor(number);
           });
  return value ? value->get<int>() : fallback.value_or(least);
}

double JsonFields::Positive(const std::string& name, std::optional<double> fallback) {
  const Json* value = Take(name, !fallback, "a number above 0", [](const Json& json) {
    // Within float32's range, since that is how models use it.
    return json.is_number() && json.get<double>() > 1e-37 && json.get<double>() < 1e38;
  });
  return value ? value->get<double>() : fallback.value_or(1);
}

double JsonFields::Number(const std::string& name, double fallback) {
  const Json* value = Take(name, false, "a number", std::mem_fn(&Json::is_number));
  return value ? value->get<double>() : fallback;
}

bool JsonFields::Flag(const std::string& name, bool fallback) {
  const Json* value = Take(name, false, "true or false", std::mem_fn(&Json::is_boolean));
  return value ? value->get<bool>() : fallback;
}

std::string JsonFields::Text(const std::string& name, const std::optional<std::string>& fallback) {
  const Json* value = Take(name, !fallback, "a string", std::mem_fn(&Json::is_string));
  return value ? value->get<std::string>() : fallback.value_or("");
}

std::vector<std::string> JsonFields::Texts(const std::string& name) {
  const Json* value = Take(name, false, "a list of strings", [](const Json& json) {
    return json.is_array() && std::all_of(json.begin(), json.end(), std::mem_fn(&Json::is_string));
  });
  return value ? value->get<std::vector<std::string>>() : std::vector<std::string>();
}

std::vector<int64_t> JsonFields::Counts(const std::string& name) {
  const Json* value = Take(name, false, "a list of whole numbers from 0 up", [](const Json& json) {
    return json.is_array() && std::all_of(json.begin(), json.end(), [](const Json& item) {
             return item.is_number_unsigned() && item.get<uint64_t>() <= INT64_MAX;
           });
  });
  return value ? value->get<std::vector<int64_t>>() : std::vector<int64_t>();
}

JsonFields JsonFields::Object(const std::string& name) {
  static const Json kEmpty = Json::object();
  const Json* value = Take(name, false, "an object", std::mem_fn(&Json::is_object));
  return {document_, value ? *value : kEmpty, prefix_ + name + "."};
}

std::vector<JsonFields> JsonFields::Objects(const std::string& name) {
  const Json* value = Take(name, false, "a list of objects", [](const Json& json) {
    return json.is_array() && std::all_of(json.begin(), json.end(), std::mem_fn(&Json::is_object));
  });
  std::vector<JsonFields> objects;
  for (size_t i = 0; value != nullptr && i < value->size(); ++i) {
    objects.push_back({document_, (*value)[i], absl::StrCat(prefix_, name, "[", i, "].")});
  }
  return objects;
}

void JsonFields::Ignore(std::initializer_list<const char*> names) {
  read_.insert(names.begin(), names.end());
}

void JsonFields::Fail(const std::string& name, const std::string& problem) {
  if (!document_->first_failure.ok()) return;
  document_->first_failure = absl::InvalidArgumentError(
      absl::StrCat(document_->source, ": ", Quoted(prefix_ + name), " ", problem));
}

void JsonFields::Refuse(const std::string& name) {
  if (!Has(name)) return Fail(name, "is missing");
  const Json& value = object_->at(name);
  const std::string shown = value.is_string()      ? Quoted(value.get<std::string>())
                            : value.is_primitive() ? value.dump()
                                                   : value.type_name();
  Fail(name, absl::StrCat("is ", shown, ", which is not implemented"));
}

void JsonFields::RefuseUnread() {
  for (const std::string& name : Names()) {
    if (!read_.contains(name) && !name.starts_with('_')) {
      Fail(name, "is not implemented; if it has no effect on inference, remove it");
    }
  }
}

absl::Status JsonFields::status() const { return document_->first_failure; }

}  // namespace repartee
