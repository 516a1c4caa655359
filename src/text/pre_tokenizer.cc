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

std::optional<Regex> Compile(const JsonObject& json, std::string_view pattern) {
  absl::StatusOr<Regex> regex = Regex::Compile(pattern);
  if (regex.ok()) return *std::move(regex);
  json.Fail("pattern", absl::StrCat("cannot be used: ", regex.status().message()));
  return std::nullopt;
}

std::optional<Regex> ReadSplit(const JsonObject& json) {
  json.AllowOnly({"type", "pattern", "behavior", "invert"});
  if (json.String("behavior") != "Isolated") json.Refuse("behavior");
  if (json.Bool("invert")) json.Refuse("invert");
  const JsonObject pattern = json.Object("pattern");
  return Compile(json, pattern.String("Regex", Regex::Quote(pattern.String("String"))));
}

}  // namespace

PreTokenizer::Step PreTokenizer::ReadMetaspace(const JsonObject& json) {
  json.AllowOnly({"type", "replacement", "prepend_scheme", "add_prefix_space", "split", "str_rep"});
  Step step{.space = json.String("replacement")};
  if (step.space.empty()) json.Refuse("replacement");
  const std::string scheme =
      json.String("prepend_scheme", json.Bool("add_prefix_space", true) ? "always" : "never");
  if (scheme != "always" && scheme != "first" && scheme != "never") json.Refuse("prepend_scheme");
  if (scheme != "never") step.prefix = step.space;
  step.prefix_only_at_start = scheme == "first";
  if (json.Bool("split", true)) {
    const std::string mark = Regex::Quote(step.space);
    step.split = Compile(json, absl::StrCat(mark, "[^", mark, "]*"));
  }
  return step;
}

PreTokenizer::PreTokenizer(const JsonObject& file) {
  for (const JsonObject& json : ReadSteps(file, "pre_tokenizer", "pretokenizers")) {
    if (byte_level_) json.Fail("type", "after ByteLevel is not implemented");
    const std::string type = json.String("type");
    Step& step = steps_.emplace_back();
    if (type == "ByteLevel") {
      json.AllowOnly({"type", "add_prefix_space", "use_regex", "trim_offsets"});
      byte_level_ = true;
      if (json.Bool("add_prefix_space")) step.prefix = " ";
      if (json.Bool("use_regex", true)) step.split = Compile(json, kGpt2Words);
    } else if (type == "Digits") {
      json.AllowOnly({"type", "individual_digits"});
      step.split = Compile(json, json.Bool("individual_digits") ? R"(\p{N})" : R"(\p{N}+)");
    } else if (type == "Split") {
      step.split = ReadSplit(json);
    } else if (type == "Metaspace") {
      step = ReadMetaspace(json);
    } else {
      json.Refuse("type");
    }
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
