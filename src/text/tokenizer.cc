#include "src/text/tokenizer.h"

#include "absl/strings/str_cat.h"
#include "src/base/status.h"
#include "src/text/bpe_tokenizer.h"
#include "src/text/sentencepiece_tokenizer.h"
#include "src/text/tokenizer_files.h"

namespace repartee {

absl::StatusOr<std::unique_ptr<Tokenizer>> LoadTokenizer(const std::filesystem::path& folder) {
  ASSIGN_OR_RETURN(TokenizerFiles files, ReadTokenizerFiles(folder));
  JsonFields model = files.tokenizer.Object("model");
  // Older files, such as GPT-2's, give no type.
  if (model.Text("type", model.Has("merges") ? "BPE" : "") == "BPE") {
    return MakeBpeTokenizer(std::move(files));
  }
  for (const char* name : {"tokenizer.model", "spiece.model"}) {
    std::error_code ignored;
    if (exists(folder / name, ignored)) return MakeSentencePieceTokenizer(folder / name, files);
  }
  if (!files.tokenizer.Names().empty()) model.Refuse("type");
  RETURN_IF_ERROR(model.status());
  return absl::NotFoundError(
      absl::StrCat(folder.string(), " has no tokenizer.json, tokenizer.model or spiece.model"));
}

}  // namespace repartee
