// A model's turn markers, read from a file in configs/formats.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "src/base/token.h"
#include "src/text/tokenizer.h"

namespace repartee {

class AddedTokens;
struct FormatSpec;

// Builds prompts from token ids, so that no text can become a control token. A prompt is
//
//   Preamble(), Turn(...), ..., Turn(...), OpenReply()
//
// and equals transformers' apply_chat_template. A question about a sampled reply follows it as
//
//   CloseReply(), OpenTurn(kUser, stem), Continue(more), CloseTurn(kUser, end), OpenReply()
//
// Each call encodes its text apart from the others, so cut a turn where a word ends.
// Immutable, so thread-safe, and cheap to copy. The tokenizer must outlive it.
class ChatFormat {
 public:
  enum class Role { kSystem, kUser, kAssistant };

  // The format of the checkpoint in `folder`. `name` is a format in configs/formats or the path of
  // a format file. If it is empty, the checkpoint's model type or chat template must be known.
  static absl::StatusOr<ChatFormat> ForCheckpoint(const std::filesystem::path& folder,
                                                  const Tokenizer& tokenizer,
                                                  std::string_view name = "");
  // For a model with no files.
  static absl::StatusOr<ChatFormat> Named(std::string_view name, const Tokenizer& tokenizer);
  // A tokenizer for such a model: the 256 bytes, then the format's control tokens. Those of `lamda`
  // include its attributes: UNSAFE, SAFE, SENSIBLE, SPECIFIC and INTERESTING.
  static absl::StatusOr<std::unique_ptr<Tokenizer>> ByteTokenizerFor(std::string_view name);

  const std::string& name() const;
  // Every token that ends a reply, in ascending order: the format's end of turn, and the EOS of
  // config.json, generation_config.json and the tokenizer.
  const Tokens& stop_tokens() const { return stop_tokens_; }

  // BOS, if the format has one, and the system turn: `system`, else the format's default, else
  // none.
  absl::StatusOr<Tokens> Preamble(std::optional<std::string_view> system = std::nullopt) const;
  // One whole turn. Its ids do not depend on its neighbours, so old turns can be dropped.
  absl::StatusOr<Tokens> Turn(Role role, std::string_view text) const;

  // What the model's reply follows.
  const Tokens& OpenReply() const { return open_reply_; }
  // The same, with the reply's first words already written.
  absl::StatusOr<Tokens> OpenReply(std::string_view text) const;
  // What follows a reply's last word, from the end-of-turn token on.
  const Tokens& CloseReply() const { return close_reply_; }

  // A turn in pieces: its header and first words, more words, then its last words and its end.
  absl::StatusOr<Tokens> OpenTurn(Role role, std::string_view text = "") const;
  absl::StatusOr<Tokens> Continue(std::string_view text) const;
  absl::StatusOr<Tokens> CloseTurn(Role role, std::string_view text = "") const;

 private:
  ChatFormat() = default;
  static absl::StatusOr<ChatFormat> Bind(FormatSpec spec, const Tokenizer& tokenizer);

  // Only `before` and `after`, which come from the format, may spell control tokens.
  absl::StatusOr<Tokens> Encode(std::string_view before, std::string_view text,
                                std::string_view after) const;

  std::shared_ptr<const FormatSpec> spec_;
  std::shared_ptr<const AddedTokens> markers_;  // The format's control tokens.
  const Tokenizer* tokenizer_ = nullptr;
  Tokens stop_tokens_, open_reply_, close_reply_;
};

}  // namespace repartee
