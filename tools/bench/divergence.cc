// Measures what int8 weights cost in quality on a CPU:
//
//   repartee_divergence MODEL < DIALOGS
//
// DIALOGS is JSON Lines, each row with `context`, a list of turns that ends with the user's. Each
// dialog is put in the model's chat format and run with f32 and with int8 weights. Prints one JSON
// object: over every token but a dialog's first, the mean KL divergence of int8 from f32 in nats,
// how often both favour the same token, and both perplexities.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "src/backend/cpu/cpu_backend.h"
#include "src/base/status.h"
#include "src/checkpoint/checkpoint.h"
#include "src/dialog/chat_format.h"
#include "src/model/transformer.h"

namespace repartee {
namespace {

constexpr int kChunk = 128;

// A model that reads one sequence at a time, and gives every position's logits.
class Reader {
 public:
  absl::Status Load(const Checkpoint& checkpoint, WeightFormat format) {
    ASSIGN_OR_RETURN(const auto weights, OpenWeights(checkpoint));
    ASSIGN_OR_RETURN(backend_,
                     NewCpuBackend({.weights = format, .limits = {{kChunk, /*readouts=*/kChunk}}}));
    const int pages = CeilDiv(checkpoint.config.window, kPageSize);
    ASSIGN_OR_RETURN(model_,
                     Transformer::Load(checkpoint.config, *weights, *backend_, {.pages = pages}));
    return absl::OkStatus();
  }

  // Returns [count, vocabulary] for the tokens from `first` on. Those before it were read last.
  absl::StatusOr<std::vector<float>> Read(const Tokens& tokens, int first, int count) {
    Batch batch;
    for (int i = 0; i < count; ++i) {
      batch.rows.push_back({.token = tokens[first + i], .position = first + i, .slot = first + i});
      batch.readouts.push_back(i);
    }
    batch.spans = {{.row_count = count, .key_count = first + count}};
    batch.pages.resize(CeilDiv(first + count, kPageSize));
    std::iota(batch.pages.begin(), batch.pages.end(), 0);
    RETURN_IF_ERROR(model_->Submit(batch));
    RETURN_IF_ERROR(model_->Collect().status());
    std::vector<float> logits(int64_t{count} * model_->config().vocabulary);
    RETURN_IF_ERROR(backend_->Download(model_->logits(), logits));
    return logits;
  }

 private:
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Transformer> model_;
};

double LogSumExp(std::span<const float> logits) {
  const float peak = std::ranges::max(logits);
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - peak);
  return peak + std::log(sum);
}

struct Totals {
  void Add(std::span<const float> exact, std::span<const float> rounded, Token next) {
    const double exact_total = LogSumExp(exact);
    const double rounded_total = LogSumExp(rounded);
    for (size_t i = 0; i < exact.size(); ++i) {
      const double log_p = exact[i] - exact_total;
      divergence += std::exp(log_p) * (log_p - (rounded[i] - rounded_total));
    }
    same_best += std::ranges::max_element(exact) - exact.begin() ==
                 std::ranges::max_element(rounded) - rounded.begin();
    exact_loss += exact_total - exact[next];
    rounded_loss += rounded_total - rounded[next];
    ++tokens;
  }

  int64_t tokens = 0;
  double same_best = 0;
  double divergence = 0;
  double exact_loss = 0;
  double rounded_loss = 0;
};

absl::StatusOr<Tokens> ParseDialog(const std::string& line, const ChatFormat& format) {
  const auto row = nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false);
  const auto turns = row.find("context");
  if (turns == row.end() || !turns->is_array() ||
      !std::ranges::all_of(*turns, &nlohmann::json::is_string)) {
    return absl::InvalidArgumentError("`context` must be a list of strings");
  }
  ASSIGN_OR_RETURN(Tokens tokens, format.Preamble());
  bool user = turns->size() % 2 == 1;
  for (const auto& text : *turns) {
    const auto role = user ? ChatFormat::Role::kUser : ChatFormat::Role::kAssistant;
    ASSIGN_OR_RETURN(const Tokens turn, format.Turn(role, text.get<std::string>()));
    tokens.insert(tokens.end(), turn.begin(), turn.end());
    user = !user;
  }
  return tokens;
}

absl::Status Run(std::string_view model) {
  ASSIGN_OR_RETURN(const Checkpoint checkpoint, FindCheckpoint(model));
  if (!checkpoint.folder) return absl::InvalidArgumentError("the model has no tokenizer");
  ASSIGN_OR_RETURN(const auto tokenizer, LoadTokenizer(*checkpoint.folder));
  ASSIGN_OR_RETURN(const auto format, ChatFormat::ForCheckpoint(*checkpoint.folder, *tokenizer));
  Reader exact;
  Reader rounded;
  RETURN_IF_ERROR(exact.Load(checkpoint, WeightFormat::kF32));
  RETURN_IF_ERROR(rounded.Load(checkpoint, WeightFormat::kInt8));

  Totals totals;
  int line_number = 0;
  for (std::string line; std::getline(std::cin, line);) {
    ++line_number;
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    const absl::StatusOr<Tokens> tokens = ParseDialog(line, format);
    if (!tokens.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("line ", line_number, ": ", tokens.status().message()));
    }
    const int length = std::min<int64_t>(std::ssize(*tokens) - 1, checkpoint.config.window);
    for (int first = 0; first < length; first += kChunk) {
      const int count = std::min(kChunk, length - first);
      ASSIGN_OR_RETURN(const auto p, exact.Read(*tokens, first, count));
      ASSIGN_OR_RETURN(const auto q, rounded.Read(*tokens, first, count));
      for (int64_t i = 0; i < count; ++i) {
        const int64_t start = i * checkpoint.config.vocabulary;
        const size_t ids = std::min(tokenizer->size(), checkpoint.config.vocabulary);
        totals.Add({&p[start], ids}, {&q[start], ids}, (*tokens)[first + i + 1]);
      }
    }
  }
  if (totals.tokens == 0) return absl::InvalidArgumentError("standard input holds no dialog");
  std::cout
      << nlohmann::ordered_json{{"tokens", totals.tokens},
                                {"kl_divergence", totals.divergence / totals.tokens},
                                {"same_best_token", totals.same_best / totals.tokens},
                                {"f32_perplexity", std::exp(totals.exact_loss / totals.tokens)},
                                {"int8_perplexity", std::exp(totals.rounded_loss / totals.tokens)}}
      << "\n";
  return absl::OkStatus();
}

}  // namespace
}  // namespace repartee

// NOLINTNEXTLINE(bugprone-exception-escape): the JSON's types are checked before they are read.
int main(int argc, char** argv) {
  const absl::Status status =
      argc == 2 && argv[1][0] != '-'
          ? repartee::Run(argv[1])
          : absl::InvalidArgumentError("usage: repartee_divergence MODEL < DIALOGS.jsonl");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
