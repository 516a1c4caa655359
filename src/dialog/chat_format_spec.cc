#include "src/dialog/chat_format_spec.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "src/base/files.h"
#include "src/base/status.h"
#include "src/checkpoint/json_fields.h"

namespace repartee {
namespace {

namespace fs = std::filesystem;

constexpr int kVersion = 1;
constexpr int kDeepestExtension = 8;

fs::path FormatsFolder() { return ConfigsFolder() / "formats"; }

std::vector<std::string> FormatNames() {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(FormatsFolder(), ignored)) {
    if (entry.path().extension() == ".json") names.push_back(entry.path().stem());
  }
  std::ranges::sort(names);
  return names;
}

std::string HowToNameOne() {
  return absl::StrCat("set --chat-format to one of ", absl::StrJoin(FormatNames(), ", "), " (in ",
                      FormatsFolder().string(), "), or to the path of a format file");
}

// A relative path starts from `folder`.
absl::StatusOr<fs::path> FindFormatFile(const std::string& name, const fs::path& folder) {
  const fs::path shipped = FormatsFolder() / (absl::AsciiStrToLower(name) + ".json");
  std::error_code ignored;
  if (!fs::path(name).has_parent_path() && fs::exists(shipped, ignored)) return shipped;
  if (fs::exists(folder / name, ignored)) return folder / name;
  return absl::NotFoundError(
      absl::StrCat("there is no chat format \"", name, "\"; ", HowToNameOne()));
}

void ReadFrame(JsonFields& file, const std::string& role, FormatSpec::Frame& frame) {
  constexpr std::string_view kSlot = "{text}";
  const std::string turn = file.Text(role, "");
  const size_t slot = turn.find(kSlot);
  if (slot == turn.npos || slot != turn.rfind(kSlot))
    return file.Fail(role, "must hold {text} once");
  frame = {.before = turn.substr(0, slot), .after = turn.substr(slot + kSlot.size())};
}

// With `extends`, `spec` holds the other format, whose fields stand unless the file has its own.
void ReadFields(JsonFields& file, bool extends, FormatSpec& spec) {
  if (file.Has("control_tokens")) spec.control_tokens = file.Texts("control_tokens");
  if (file.Has("other_tokens")) spec.other_tokens = file.Texts("other_tokens");
  if (file.Has("default_system")) spec.default_system = file.Text("default_system", "");
  if (!extends || file.Has("system")) ReadFrame(file, "system", spec.system);
  if (!extends || file.Has("user")) ReadFrame(file, "user", spec.user);
  if (!extends || file.Has("assistant")) ReadFrame(file, "assistant", spec.assistant);
  spec.begin = file.Text("begin", spec.begin);
  spec.reply =
      file.Text("reply", extends && !file.Has("assistant") ? spec.reply : spec.assistant.before);
  spec.end_of_turn = file.Text("end_of_turn", spec.end_of_turn);
  spec.trim = file.Flag("trim", spec.trim);
  spec.model_types = file.Texts("model_types");
  spec.template_has = file.Texts("template_has");
  spec.template_lacks = file.Texts("template_lacks");
  file.RefuseUnread();

  if (std::ranges::count(spec.control_tokens, "") + std::ranges::count(spec.other_tokens, "") > 0) {
    file.Fail("control_tokens", "and other_tokens must not hold an empty string");
  }
  if (std::ranges::count(spec.control_tokens, spec.end_of_turn) == 0) {
    file.Fail("end_of_turn", "must be one of control_tokens");
  }
}

absl::StatusOr<FormatSpec> ReadSpec(const std::string& name, const fs::path& folder, int depth) {
  ASSIGN_OR_RETURN(const fs::path path, FindFormatFile(name, folder));
  ASSIGN_OR_RETURN(JsonFields file, JsonFields::Load(path));
  if (file.Number("version", 0) != kVersion) file.Refuse("version");
  if (depth == kDeepestExtension) file.Fail("extends", "leads through too many formats");
  const std::string base = file.Text("extends", "");
  RETURN_IF_ERROR(file.status());

  FormatSpec spec;
  if (!base.empty()) {
    ASSIGN_OR_RETURN(spec, ReadSpec(base, path.parent_path(), depth + 1));
  }
  spec.name = path.stem();
  ReadFields(file, !base.empty(), spec);
  RETURN_IF_ERROR(file.status());
  return spec;
}

// Empty if there is none. As in transformers, a file of its own comes first.
absl::StatusOr<std::string> ReadChatTemplate(const fs::path& folder) {
  absl::StatusOr<std::string> own_file = ReadFile(folder / "chat_template.jinja");
  if (!absl::IsNotFound(own_file.status())) return own_file;
  ASSIGN_OR_RETURN(JsonFields config, JsonFields::LoadIfPresent(folder / "tokenizer_config.json"));
  if (config.IsText("chat_template")) return config.Text("chat_template", "");
  std::string text;
  for (JsonFields& named : config.Objects("chat_template")) {
    if (named.Text("name", "") == "default") text = named.Text("template", "");
  }
  RETURN_IF_ERROR(config.status());
  return text;
}

// Removes the differences between ways to write one Jinja expression.
std::string Canonical(const std::string& jinja) {
  return absl::StrReplaceAll(jinja, {{" ", ""}, {"\r", ""}, {"\\n", "\n"}, {"\"", "'"}});
}

bool ClaimsTemplate(const FormatSpec& spec, const std::string& canonical) {
  const auto present = [&](const std::string& part) {
    return canonical.find(Canonical(part)) != canonical.npos;
  };
  return !spec.template_has.empty() && std::ranges::all_of(spec.template_has, present) &&
         std::ranges::none_of(spec.template_lacks, present);
}

}  // namespace

absl::StatusOr<FormatSpec> ReadFormatSpec(std::string_view name) {
  return ReadSpec(std::string(name), "", 0);
}

absl::StatusOr<FormatSpec> RecogniseFormat(const fs::path& folder) {
  ASSIGN_OR_RETURN(JsonFields config, JsonFields::LoadIfPresent(folder / "config.json"));
  const std::string model_type = config.Text("model_type", "");
  RETURN_IF_ERROR(config.status());
  ASSIGN_OR_RETURN(const std::string chat_template, ReadChatTemplate(folder));
  const std::string canonical = Canonical(chat_template);

  std::vector<FormatSpec> claims;
  for (const std::string& name : FormatNames()) {
    ASSIGN_OR_RETURN(FormatSpec spec, ReadFormatSpec(name));
    if (std::ranges::count(spec.model_types, model_type) > 0) return spec;
    if (ClaimsTemplate(spec, canonical)) claims.push_back(std::move(spec));
  }
  if (claims.size() == 1) return std::move(claims.front());
  const char* problem = chat_template.empty() ? " has no chat template; "
                        : claims.empty()      ? " has a chat template that is not recognised; "
                                              : " has a chat template that fits several formats; ";
  return absl::FailedPreconditionError(absl::StrCat(folder.string(), problem, HowToNameOne()));
}

}  // namespace repartee
