// repartee_translate MODEL f32|bf16|int8 PROMPT translates each line of standard input as the
// translator does, on one thread, for scoring with a tool such as sacrebleu. PROMPT goes before
// each sentence. A line that fails gives an empty one. Errors and times go to standard error.
#include <cstdio>
#include <ctime>
#include <iostream>
#include <map>

#include "absl/strings/str_join.h"
#include "src/base/status.h"
#include "src/toolset/translator/sentences.h"
#include "src/toolset/translator/t5_model.h"

namespace repartee::translator {
namespace {

double ProcessorSeconds() { return 1.0 * std::clock() / CLOCKS_PER_SEC; }

absl::Status TranslateLines(const std::string& name, WeightFormat weights, const Prompt& prompt) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Model> model, T5Loader(name, weights, 1)({}));
  const double loaded = ProcessorSeconds();
  int lines = 0;
  for (std::string line; std::getline(std::cin, line); ++lines) {
    const auto translations = model->Translate(prompt, SentencesOf(line), {});
    if (!translations.ok())
      std::cerr << "line " << lines + 1 << ": " << translations.status() << '\n';
    std::cout << (translations.ok() ? absl::StrJoin(*translations, " ") : "") << '\n';
  }
  std::fprintf(stderr, "processor time: %.2f s to load, %.3f s a line\n", loaded,
               (ProcessorSeconds() - loaded) / lines);
  return absl::OkStatus();
}

}  // namespace
}  // namespace repartee::translator

int main(int argc, char** argv) {
  using repartee::WeightFormat;
  const std::map<std::string, WeightFormat> formats = {
      {"f32", WeightFormat::kF32}, {"bf16", WeightFormat::kBf16}, {"int8", WeightFormat::kInt8}};
  if (argc != 4 || !formats.contains(argv[2])) {
    std::fputs("usage: repartee_translate MODEL f32|bf16|int8 PROMPT\n", stderr);
    return 2;
  }
  const absl::Status status =
      repartee::translator::TranslateLines(argv[1], formats.at(argv[2]), {.before = argv[3]});
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
