#include "src/toolset/translator/t5_model.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "src/backend/cpu/cpu_backend.h"
#include "src/base/status.h"
#include "src/checkpoint/checkpoint.h"
#include "src/model/encoder_decoder.h"
#include "src/text/sentencepiece_tokenizer.h"
#include "src/text/utf8.h"

namespace repartee::translator {
namespace {

// Sentences share their steps up to these limits. Pages cost nothing until they are used.
constexpr int kCacheTokens = 2048;
constexpr int kSentencesAtOnce = 16;

constexpr size_t kMaxPhraseBytes = 30;
// In log-probability. A small model readily copies a word that it could have translated.
constexpr float kCopyPenalty = 2;
// An output with fewer tokens than this for each unknown one is not worth reading.
constexpr int kTokensPerUnknown = 8;

// With no sentence around it, a phrase's translation turns on its first letter: t5-small knows
// "Hello" and "dog", but not "hello" or "Dog". So it is tried both ways.
std::vector<std::string> Spellings(const std::string& sentence) {
  if (sentence.size() > kMaxPhraseBytes || !absl::ascii_isalpha(sentence[0])) return {sentence};
  return {absl::ascii_toupper(sentence[0]) + sentence.substr(1),
          absl::ascii_tolower(sentence[0]) + sentence.substr(1)};
}

class StoppableWeights final : public WeightSource {
 public:
  StoppableWeights(const WeightSource& weights, const std::stop_token& stop)
      : weights_(weights), stop_(stop) {}

  absl::Status Read(const TensorSpec& tensor, Range rows, Range columns,
                    float* values) const override {
    if (stop_.stop_requested()) return absl::CancelledError("loading was stopped");
    return weights_.Read(tensor, rows, columns, values);
  }

 private:
  const WeightSource& weights_;
  const std::stop_token& stop_;
};

// tokenizer_config.json is left out. Its `legacy` setting is about text that touches a control
// token, and a sentence never does.
absl::StatusOr<std::unique_ptr<Tokenizer>> LoadT5Tokenizer(const std::filesystem::path& folder) {
  ASSIGN_OR_RETURN(TokenizerFiles files, ReadTokenizerFiles(folder));
  ASSIGN_OR_RETURN(files.config, JsonFields::Parse("{}", ""));
  return MakeSentencePieceTokenizer(folder / "spiece.model", files);
}

class T5Model final : public Model {
 public:
  absl::Status Load(const std::string& name, const BackendOptions& options,
                    const std::stop_token& stop) {
    ASSIGN_OR_RETURN(const Checkpoint checkpoint, FindEncoderDecoder(name, stop));
    ASSIGN_OR_RETURN(tokenizer_, LoadT5Tokenizer(checkpoint.folder.value_or("")));
    unknown_ = tokenizer_->Find("<unk>").value_or(-1);
    ASSIGN_OR_RETURN(const std::unique_ptr<WeightSource> weights, OpenWeights(checkpoint));
    ASSIGN_OR_RETURN(backend_, NewCpuBackend(options));
    ASSIGN_OR_RETURN(
        model_,
        Transformer::Load(checkpoint.config, StoppableWeights(*weights, stop), *backend_,
                          {.pages = kCacheTokens / kPageSize, .token_count = tokenizer_->size()}));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<std::string>> Translate(const Prompt& prompt,
                                                     std::span<const std::string> sentences,
                                                     const std::stop_token& stop) override {
    std::vector<Source> sources;
    for (const std::string& sentence : sentences) {
      for (const std::string& spelling : Spellings(sentence)) {
        ASSIGN_OR_RETURN(sources.emplace_back(), SourceOf(prompt, spelling));
      }
    }
    ASSIGN_OR_RETURN(const std::vector<Output> outputs, DecodeGreedily(*model_, sources, stop));
    std::vector<std::string> translations;
    auto first = outputs.begin();
    for (const std::string& sentence : sentences) {
      const std::span<const Output> tries(first, Spellings(sentence).size());
      first += std::ssize(tries);
      const auto merit = [&](const Output& output) { return Merit(output, sentence); };
      ASSIGN_OR_RETURN(translations.emplace_back(),
                       TextOf(*std::ranges::max_element(tries, {}, merit)));
    }
    return translations;
  }

 private:
  absl::StatusOr<Source> SourceOf(const Prompt& prompt, const std::string& sentence) const {
    ASSIGN_OR_RETURN(Tokens tokens, tokenizer_->EncodeRaw(TrimTrailingSpace(prompt.before)));
    ASSIGN_OR_RETURN(const Tokens text, tokenizer_->EncodeText(sentence));
    ASSIGN_OR_RETURN(const Tokens after, tokenizer_->EncodeRaw(TrimLeadingSpace(prompt.after)));
    // A word in a script that the vocabulary lacks is a space and one unknown token.
    if (3 * std::ranges::count(text, unknown_) > std::ssize(text)) {
      return absl::InvalidArgumentError("the model cannot read the characters of this text");
    }
    tokens.insert(tokens.end(), text.begin(), text.end());
    tokens.insert(tokens.end(), after.begin(), after.end());
    tokens.push_back(model_->config().encoder.value_or(Encoder()).end);
    const int length = tokens.size();
    if (length > kMaxSentenceTokens) {
      return absl::OutOfRangeError(absl::StrCat("a sentence has ", length,
                                                " tokens, and the limit is ", kMaxSentenceTokens));
    }
    const int max_output = std::min<int>(3 * text.size() + 16, model_->config().window);
    return Source{std::move(tokens), max_output};
  }

  absl::StatusOr<std::string> TextOf(const Output& output) const {
    if (!output.finished) return absl::InternalError("the model did not finish a sentence");
    if (kTokensPerUnknown * std::ranges::count(output.tokens, unknown_) >
        std::ssize(output.tokens)) {
      return absl::InternalError("the translation needs a character that the model cannot write");
    }
    // That is how SentencePiece shows an unknown token.
    return absl::StrReplaceAll(tokenizer_->Decode(output.tokens), {{" \u2047 ", "\uFFFD"}});
  }

  float Merit(const Output& output, const std::string& sentence) const {
    const absl::StatusOr<std::string> text = TextOf(output);
    if (!text.ok()) return -INFINITY;
    return output.log_probability - (absl::EqualsIgnoreCase(*text, sentence) ? kCopyPenalty : 0);
  }

  std::unique_ptr<Tokenizer> tokenizer_;
  Token unknown_ = -1;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Transformer> model_;
};

}  // namespace

ModelLoader T5Loader(std::string model, WeightFormat weights, int threads) {
  const BackendOptions options = {
      .weights = weights,
      .threads = threads,
      .limits = StepLimits{.rows = kMaxSentenceTokens, .readouts = kSentencesAtOnce}};
  return [name = std::move(model),
          options](const std::stop_token& stop) -> absl::StatusOr<std::unique_ptr<Model>> {
    auto loaded = std::make_unique<T5Model>();
    RETURN_IF_ERROR(loaded->Load(name, options, stop));
    return loaded;
  };
}

}  // namespace repartee::translator
