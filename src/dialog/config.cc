#include "src/dialog/config.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "src/base/files.h"
#include "src/base/status.h"

namespace repartee {
namespace {

namespace pb = google::protobuf;

struct FirstError : pb::io::ErrorCollector {
  void AddError(int line, pb::io::ColumnNumber column, const std::string& message) override {
    if (text.empty()) text = absl::StrCat(line + 1, ":", column + 1, ": ", message);
  }
  std::string text;
};

template <typename Message>
absl::StatusOr<Message> Parse(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(file));
  FirstError error;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  Message config;
  // Only a line feed ends a comment, which would otherwise swallow a file of bare carriage returns.
  const std::string lines =
      absl::StrReplaceAll(absl::StripPrefix(text, "\xEF\xBB\xBF"), {{"\r\n", "\n"}, {"\r", "\n"}});
  if (!parser.ParseFromString(lines, &config)) {
    return absl::InvalidArgumentError(absl::StrCat(file.string(), ":", error.text));
  }
  return config;
}

void ClearReplacedLists(const pb::Message& changes, pb::Message& base) {
  const pb::Reflection& reflection = *changes.GetReflection();
  std::vector<const pb::FieldDescriptor*> fields;
  reflection.ListFields(changes, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    if (field->is_repeated()) {
      reflection.ClearField(&base, field);
    } else if (field->message_type() != nullptr) {
      ClearReplacedLists(reflection.GetMessage(changes, field),
                         *reflection.MutableMessage(&base, field));
    }
  }
}

absl::Status AddRoleFiles(v1::DialogConfig& dialog) {
  std::set<std::filesystem::path> files;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(ConfigsFolder() / "roles", absent)) {
    const bool hidden = entry.path().filename().string().starts_with('.');
    if (!hidden && absl::EqualsIgnoreCase(entry.path().extension().string(), ".txtpb")) {
      files.insert(entry.path());
    }
  }
  for (const std::filesystem::path& file : files) {
    ASSIGN_OR_RETURN(v1::RoleConfig role, Parse<v1::RoleConfig>(file));
    role.set_name(file.stem());
    const auto replaces = [&](const v1::RoleConfig& own) {
      return absl::EqualsIgnoreCase(own.name(), role.name());
    };
    if (std::none_of(dialog.roles().begin(), dialog.roles().end(), replaces)) {
      *dialog.add_roles() = std::move(role);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::Config> LoadConfig(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(v1::Config config, Parse<v1::Config>(ConfigsFolder() / "defaults.txtpb"));
  if (!file.empty()) {
    ASSIGN_OR_RETURN(const v1::Config changes, Parse<v1::Config>(file));
    Overlay(changes, config);
  }
  RETURN_IF_ERROR(AddRoleFiles(*config.mutable_dialog()));
  return config;
}

void Overlay(const pb::Message& changes, pb::Message& base) {
  ClearReplacedLists(changes, base);
  base.MergeFrom(changes);
}

}  // namespace repartee
