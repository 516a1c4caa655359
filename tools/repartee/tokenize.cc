#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "src/base/status.h"
#include "tools/repartee/commands.h"
#include "tools/repartee/console.h"
#include "tools/repartee/loading.h"

namespace repartee {

absl::Status TokenizeCommand(const Settings& settings) {
  ASSIGN_OR_RETURN(const Checkpoint checkpoint,
                   FindCheckpoint(settings.config.model(), CheckpointFiles::kWithoutWeights));
  ASSIGN_OR_RETURN(const auto tokenizer, TokenizerOf(checkpoint, settings.config));
  ASSIGN_OR_RETURN(const std::string text, ReadStandardInput());
  ASSIGN_OR_RETURN(const Tokens ids, tokenizer->EncodeRaw(text));
  // Protobuf's JSON writer would take longer over the ids than the tokenizer did.
  Print(settings.json ? absl::StrCat("{\"ids\":[", absl::StrJoin(ids, ","), "]}")
                      : absl::StrJoin(ids, " "));
  return absl::OkStatus();
}

}  // namespace repartee
