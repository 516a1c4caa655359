#include "src/checkpoint/checkpoint.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "src/base/files.h"
#include "src/base/status.h"
#include "src/checkpoint/families.h"
#include "src/checkpoint/folder_weights.h"
#include "src/checkpoint/hub.h"
#include "src/checkpoint/random_weights.h"

namespace repartee {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kRandomPrefix = "random:";

absl::StatusOr<Checkpoint> FindShape(const std::string& name, Stacks stacks) {
  const fs::path folder = ConfigsFolder() / "shapes";
  std::set<std::string> known;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().extension() == ".json") known.insert(entry.path().stem());
  }
  if (!known.contains(name)) {
    return absl::NotFoundError(absl::StrCat("there is no shape named \"", name, "\" in ",
                                            folder.string(),
                                            ", which has: ", absl::StrJoin(known, ", ")));
  }
  return ReadConfig(folder / (name + ".json"), stacks);
}

absl::StatusOr<Checkpoint> ReadFolder(const fs::path& folder, Stacks stacks) {
  ASSIGN_OR_RETURN(Checkpoint checkpoint, ReadConfig(folder / "config.json", stacks));
  checkpoint.folder = folder;
  return checkpoint;
}

absl::StatusOr<Checkpoint> Find(const std::string& model, CheckpointFiles files, Stacks stacks,
                                const std::stop_token& stop) {
  if (model.starts_with(kRandomPrefix))
    return FindShape(model.substr(kRandomPrefix.size()), stacks);
  std::error_code ignored;
  if (fs::is_directory(model, ignored)) return ReadFolder(model, stacks);
  if (Exists(model)) {
    return absl::InvalidArgumentError(
        absl::StrCat(model, " is a file; name the folder that holds config.json and the weights"));
  }
  if (!IsHubId(model)) {
    return absl::NotFoundError(absl::StrCat(
        "the model \"", model, "\" is not a folder, a Hugging Face id or random:NAME"));
  }
  // The config comes first, so that the weights of a model that cannot run are never fetched.
  ASSIGN_OR_RETURN(const fs::path snapshot, FetchSnapshot(model, stop));
  ASSIGN_OR_RETURN(Checkpoint checkpoint, ReadFolder(snapshot, stacks));
  if (files == CheckpointFiles::kAll) RETURN_IF_ERROR(FetchWeights(model, snapshot, stop));
  return checkpoint;
}

}  // namespace

absl::StatusOr<Checkpoint> FindCheckpoint(std::string_view model, CheckpointFiles files) {
  ASSIGN_OR_RETURN(Checkpoint checkpoint, Find(std::string(model), files, Stacks::kDecoder, {}));
  checkpoint.name = model;
  return checkpoint;
}

absl::StatusOr<Checkpoint> FindEncoderDecoder(std::string_view model, const std::stop_token& stop) {
  ASSIGN_OR_RETURN(Checkpoint checkpoint, Find(std::string(model), CheckpointFiles::kAll,
                                               Stacks::kEncoderAndDecoder, stop));
  checkpoint.name = model;
  return checkpoint;
}

absl::StatusOr<std::unique_ptr<WeightSource>> OpenWeights(const Checkpoint& checkpoint) {
  if (!checkpoint.folder) return NewRandomWeights(checkpoint.config);
  return OpenFolderWeights(*checkpoint.folder, checkpoint.config);
}

}  // namespace repartee
