#include "src/dialog/chat_format.h"

#include <algorithm>
#include <climits>

#include "absl/strings/str_cat.h"
#include "src/base/status.h"
#include "src/checkpoint/json_fields.h"
#include "src/dialog/chat_format_spec.h"
#include "src/text/added_tokens.h"
#include "src/text/byte_tokenizer.h"
#include "src/text/utf8.h"

namespace repartee {
namespace {

using Role = ChatFormat::Role;

const FormatSpec::Frame& FrameOf(const FormatSpec& spec, Role role) {
  return role == Role::kSystem ? spec.system : role == Role::kUser ? spec.user : spec.assistant;
}

// Jinja's `trim` removes these four separators as well as Unicode's white space.
bool IsSeparator(char byte) { return byte >= '\x1c' && byte <= '\x1f'; }

std::string_view TrimStart(const FormatSpec& spec, std::string_view text) {
  while (spec.trim) {
    text = TrimLeadingSpace(text);
    if (text.empty() || !IsSeparator(text.front())) break;
    text.remove_prefix(1);
  }
  return text;
}

std::string_view TrimEnd(const FormatSpec& spec, std::string_view text) {
  while (spec.trim) {
    text = TrimTrailingSpace(text);
    if (text.empty() || !IsSeparator(text.back())) break;
    text.remove_suffix(1);
  }
  return text;
}

absl::StatusOr<AddedTokens> FindMarkers(const FormatSpec& spec, const Tokenizer& tokenizer) {
  AddedTokens markers;
  for (const std::string& spelling : spec.control_tokens) {
    const std::optional<Token> id = tokenizer.Find(spelling);
    if (!id || !tokenizer.IsControl(*id)) {
      return absl::FailedPreconditionError(absl::StrCat("the chat format ", spec.name,
                                                        " needs the control token ", spelling,
                                                        ", which the model's tokenizer lacks"));
    }
    markers.Add({.spelling = spelling, .id = *id});
  }
  // A control token left out of the list would reach the model as plain text.
  for (const std::string& text :
       {spec.begin, spec.reply, spec.system.before, spec.system.after, spec.user.before,
        spec.user.after, spec.assistant.before, spec.assistant.after}) {
    ASSIGN_OR_RETURN(const Tokens tokens, tokenizer.EncodeRaw(text));
    for (const Token token : tokens) {
      if (!tokenizer.IsControl(token) || markers.Contains(token)) continue;
      return absl::InvalidArgumentError(absl::StrCat("the chat format ", spec.name,
                                                     " spells a control token in ", Quoted(text),
                                                     " that its control_tokens does not list"));
    }
  }
  return markers;
}

// Every end-of-sequence token that a checkpoint's files name.
absl::StatusOr<Tokens> ReadEndTokens(const std::filesystem::path& folder,
                                     const Tokenizer& tokenizer) {
  Tokens tokens;
  for (const char* name : {"config.json", "generation_config.json"}) {
    ASSIGN_OR_RETURN(JsonFields file, JsonFields::LoadIfPresent(folder / name));
    const std::vector<int64_t> ids =
        file.IsList("eos_token_id")
            ? file.Counts("eos_token_id")
            : std::vector<int64_t>{file.Integer("eos_token_id", -1, INT_MAX, -1)};
    for (const int64_t id : ids) {
      // An id outside the vocabulary is never drawn.
      if (id >= 0 && id < tokenizer.size()) tokens.push_back(static_cast<Token>(id));
    }
    RETURN_IF_ERROR(file.status());
  }
  for (const char* name : {"tokenizer_config.json", "special_tokens_map.json"}) {
    ASSIGN_OR_RETURN(JsonFields file, JsonFields::LoadIfPresent(folder / name));
    if (!file.Has("eos_token")) continue;
    const std::string spelling = file.IsText("eos_token")
                                     ? file.Text("eos_token", "")
                                     : file.Object("eos_token").Text("content", "");
    if (const std::optional<Token> id = tokenizer.Find(spelling)) {
      tokens.push_back(*id);
    } else {
      file.Fail("eos_token",
                absl::StrCat("is ", Quoted(spelling), ", which is not in the vocabulary"));
    }
    RETURN_IF_ERROR(file.status());
  }
  return tokens;
}

}  // namespace

absl::StatusOr<ChatFormat> ChatFormat::ForCheckpoint(const std::filesystem::path& folder,
                                                     const Tokenizer& tokenizer,
                                                     std::string_view name) {
  ASSIGN_OR_RETURN(FormatSpec spec, name.empty() ? RecogniseFormat(folder) : ReadFormatSpec(name));
  ASSIGN_OR_RETURN(ChatFormat format, Bind(std::move(spec), tokenizer));
  ASSIGN_OR_RETURN(const Tokens ends, ReadEndTokens(folder, tokenizer));
  Tokens& stops = format.stop_tokens_;
  stops.insert(stops.end(), ends.begin(), ends.end());
  std::ranges::sort(stops);
  stops.erase(std::unique(stops.begin(), stops.end()), stops.end());
  return format;
}

absl::StatusOr<ChatFormat> ChatFormat::Named(std::string_view name, const Tokenizer& tokenizer) {
  ASSIGN_OR_RETURN(FormatSpec spec, ReadFormatSpec(name));
  return Bind(std::move(spec), tokenizer);
}

absl::StatusOr<std::unique_ptr<Tokenizer>> ChatFormat::ByteTokenizerFor(std::string_view name) {
  ASSIGN_OR_RETURN(const FormatSpec spec, ReadFormatSpec(name));
  std::vector<std::string> controls = spec.control_tokens;
  controls.insert(controls.end(), spec.other_tokens.begin(), spec.other_tokens.end());
  return MakeByteTokenizer(controls);
}

absl::StatusOr<ChatFormat> ChatFormat::Bind(FormatSpec spec, const Tokenizer& tokenizer) {
  ASSIGN_OR_RETURN(AddedTokens markers, FindMarkers(spec, tokenizer));
  ChatFormat format;
  format.tokenizer_ = &tokenizer;
  if (const std::optional<Token> end = markers.Find(spec.end_of_turn)) format.stop_tokens_ = {*end};
  format.markers_ = std::make_shared<AddedTokens>(std::move(markers));
  format.spec_ = std::make_shared<FormatSpec>(std::move(spec));
  ASSIGN_OR_RETURN(format.open_reply_, format.OpenReply(""));
  ASSIGN_OR_RETURN(format.close_reply_, format.CloseTurn(Role::kAssistant));
  return format;
}

const std::string& ChatFormat::name() const { return spec_->name; }

absl::StatusOr<Tokens> ChatFormat::Preamble(std::optional<std::string_view> system) const {
  if (!system) system = spec_->default_system;
  if (!system) return Encode(spec_->begin, "", "");
  return Encode(spec_->begin + spec_->system.before, TrimStart(*spec_, TrimEnd(*spec_, *system)),
                spec_->system.after);
}

absl::StatusOr<Tokens> ChatFormat::Turn(Role role, std::string_view text) const {
  const FormatSpec::Frame& frame = FrameOf(*spec_, role);
  return Encode(frame.before, TrimStart(*spec_, TrimEnd(*spec_, text)), frame.after);
}

absl::StatusOr<Tokens> ChatFormat::OpenReply(std::string_view text) const {
  return Encode(spec_->reply, TrimStart(*spec_, text), "");
}

absl::StatusOr<Tokens> ChatFormat::OpenTurn(Role role, std::string_view text) const {
  return Encode(FrameOf(*spec_, role).before, TrimStart(*spec_, text), "");
}

absl::StatusOr<Tokens> ChatFormat::Continue(std::string_view text) const {
  return Encode("", text, "");
}

absl::StatusOr<Tokens> ChatFormat::CloseTurn(Role role, std::string_view text) const {
  return Encode("", TrimEnd(*spec_, text), FrameOf(*spec_, role).after);
}

absl::StatusOr<Tokens> ChatFormat::Encode(std::string_view before, std::string_view text,
                                          std::string_view after) const {
  RETURN_IF_ERROR(CheckUtf8(text));
  std::vector<AddedTokens::Segment> segments = markers_->Split(before);
  segments.push_back({.text = text});
  std::ranges::copy(markers_->Split(after), std::back_inserter(segments));
  segments.emplace_back();

  // All the text between two control tokens is encoded at once, because the newline after a role's
  // name can merge with the white space that a turn begins with.
  Tokens tokens;
  std::string pending;
  std::optional<Token> previous;
  for (const AddedTokens::Segment& segment : segments) {
    pending += segment.text;
    if (!segment.token && &segment != &segments.back()) continue;
    ASSIGN_OR_RETURN(const Tokens words,
                     tokenizer_->EncodeBetween(previous, pending, segment.token));
    tokens.insert(tokens.end(), words.begin(), words.end());
    if (segment.token) tokens.push_back(*segment.token);
    pending.clear();
    previous = segment.token;
  }
  return tokens;
}

}  // namespace repartee
