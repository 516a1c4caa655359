#include "src/text/pre_tokenizer.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "src/text/tokenizer_files.h"

namespace repartee {
namespace {

constexpr size_t kMostSteps = 64;  // Each is a level of recursion.

// The ByteLevel step has this pattern built in.
constexpr std::string_view kGpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

std::optional<Regex> Compile(JsonFields& json, std::string_view pattern) {
  absl::StatusOr<Regex> regex = Regex::Compile(pattern);
  if (regex.ok()) return *std::move(regex);
  json.Fail("pattern", absl::StrCat("cannot be used: ", regex.status().message()));
  return std::nullopt;
}

std::optional<Regex> ReadSplit(JsonFields& json) {
  if (json.Text("behavior") != "Isolated") json.Refuse("behavior");
  if (json.Flag("invert", false)) json.Refuse("invert");
  JsonFields pattern = json.Object("pattern");
  return Compile(json, pattern.Text("Regex", Regex::Quote(pattern.Text("String", ""))));
}

}  // namespace

PreTokenizer::Step PreTokenizer::ReadMetaspace(JsonFields& json) {
  json.Ignore({"str_rep"});  // An old copy of `replacement`.
  Step step{.space = json.Text("replacement", "")};
  if (step.space.empty()) json.Refuse("replacement");
  const std::string scheme =
      json.Text("prepend_scheme", json.Flag("add_prefix_space", true) ? "always" : "never");
  if (scheme != "always" && scheme != "first" && scheme != "never") json.Refuse("prepend_scheme");
  if (scheme != "never") step.prefix = step.space;
  step.prefix_only_at_start = scheme == "first";
  if (json.Flag("split", true)) {
    const std::string mark = Regex::Quote(step.space);
    step.split = Compile(json, absl::StrCat(mark, "[^", mark, "]*"));
  }
  return step;
}

PreTokenizer::PreTokenizer(JsonFields& file) {
  for (JsonFields& json : ReadSteps(file, "pre_tokenizer", "pretokenizers")) {
    if (byte_level_) json.Fail("type", "after ByteLevel is not implemented");
    const std::string type = json.Text("type", "");
    Step& step = steps_.emplace_back();
    if (type == "ByteLevel") {
      json.Ignore({"trim_offsets"});
      byte_level_ = true;
      if (json.Flag("add_prefix_space", false)) step.prefix = " ";
      if (json.Flag("use_regex", true)) step.split = Compile(json, kGpt2Words);
    } else if (type == "Digits") {
      step.split = Compile(json, json.Flag("individual_digits", false) ? R"(\p{N})" : R"(\p{N}+)");
    } else if (type == "Split") {
      step.split = ReadSplit(json);
    } else if (type == "Metaspace") {
      step = ReadMetaspace(json);
    } else {
      json.Refuse("type");
    }
    json.RefuseUnread();
  }
  if (steps_.size() > kMostSteps) {
    file.Fail("pre_tokenizer", absl::StrCat("has more than ", kMostSteps, " steps"));
  }
}

absl::Status PreTokenizer::RunFrom(size_t index, std::string_view text, bool at_start,
                                   absl::FunctionRef<void(std::string_view)> visit) const {
  if (index == steps_.size()) {
    visit(text);
    return absl::OkStatus();
  }
  const Step& step = steps_[index];
  std::string changed;
  if (!step.space.empty()) {
    changed = absl::StrReplaceAll(std::string(text), {{" ", step.space}});
    text = changed;
  }
  if (!text.starts_with(step.prefix) && (at_start || !step.prefix_only_at_start)) {
    changed = step.prefix + std::string(text);
    text = changed;
  }
  const auto next = [&](std::string_view part) {
    return RunFrom(index + 1, part, at_start && part.data() == text.data(), visit);
  };
  return step.split ? step.split->Split(text, next) : next(text);
}

}  // namespace repartee
