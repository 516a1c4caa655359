#include "src/checkpoint/adapter_file.h"

#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "src/base/status.h"
#include "src/checkpoint/json_fields.h"
#include "src/checkpoint/safetensors.h"

namespace repartee {
namespace {

namespace fs = std::filesystem;

constexpr char kFormat[] = "repartee-adapter";
constexpr char kVersion[] = "1";
constexpr std::pair<Part, const char*> kAdaptedParts[] = {
    {Part::kQuery, "query"}, {Part::kAttentionOutput, "attention_output"}, {Part::kDown, "down"}};

// Tells checkpoints of one shape apart by a row of each kind of matrix, since a merged LoRA may
// move only some kinds. It costs no pass over the weights.
absl::StatusOr<std::string> ChecksumOf(const ModelConfig& config, const WeightSource& weights) {
  std::vector tensors = {WeightOf(config, Part::kFinalNorm)};
  for (const Part part : {Part::kQuery, Part::kKey, Part::kValue, Part::kAttentionOutput,
                          Part::kGate, Part::kUp, Part::kDown}) {
    tensors.push_back(WeightOf(config, part, config.layers - 1));
  }
  uLong checksum = crc32(0, nullptr, 0);
  for (const TensorSpec& tensor : tensors) {
    std::vector<float> row(tensor.columns);
    RETURN_IF_ERROR(weights.Read(tensor, {0, 1}, {0, tensor.columns}, row.data()));
    checksum =
        crc32(checksum, reinterpret_cast<const Bytef*>(row.data()), row.size() * sizeof(float));
  }
  return absl::StrCat(checksum);
}

class Reader {
 public:
  Reader(fs::path file, const Checkpoint& base) : file_(std::move(file)), base_(base) {}

  absl::StatusOr<Adapter> Read(const WeightSource* weights) && {
    ASSIGN_OR_RETURN(tensors_, StoredTensor::Open(file_, &metadata_));
    RETURN_IF_ERROR(CheckFormat());
    if (weights != nullptr) RETURN_IF_ERROR(CheckBase(*weights));

    const ModelConfig& config = base_.config;
    Adapter adapter;
    int depth = 0;
    if (!absl::SimpleAtoi(metadata_["depth"], &depth) || depth < 1 || depth > config.layers) {
      return BadField("depth", absl::StrCat("a whole number from 1 to ", config.layers));
    }
    if (float& threshold = adapter.safety_threshold;
        !absl::SimpleAtof(metadata_["safety_threshold"], &threshold) ||
        !(threshold >= 0 && threshold <= 1)) {
      return BadField("safety_threshold", "a number from 0 to 1");
    }
    ASSIGN_OR_RETURN(adapter.embeddings, Take("attributes", {kAttributes, config.width}));
    ASSIGN_OR_RETURN(adapter.head, Take("head", {kAttributes, config.width}));
    ASSIGN_OR_RETURN(adapter.head_bias, Take("head_bias", {kAttributes}));
    adapter.layers.resize(depth);
    for (int layer = 0; layer < depth; ++layer) {
      for (const auto& [part, name] : kAdaptedParts) {
        const std::string stem = absl::StrCat("layers.", layer, ".", name);
        if (!tensors_.contains(stem + ".a") && !tensors_.contains(stem + ".b")) continue;
        ASSIGN_OR_RETURN(adapter.layers[layer][part], TakeUpdate(stem, WeightOf(config, part)));
      }
    }
    if (tensors_.empty()) return adapter;
    return BadTensor(tensors_.begin()->first, "has no place in an adapter of depth ", depth);
  }

 private:
  absl::Status CheckFormat() {
    if (metadata_["format"] != kFormat) {
      return Invalid("it is not an adapter: its metadata lacks format=\"", kFormat, "\"");
    }
    if (metadata_["version"] == kVersion) return absl::OkStatus();
    return Invalid("it is an adapter of version ", Quoted(metadata_["version"]),
                   ", and this release reads only version ", kVersion);
  }

  absl::Status CheckBase(const WeightSource& weights) {
    ASSIGN_OR_RETURN(const std::string checksum, ChecksumOf(base_.config, weights));
    if (metadata_["base_checksum"] == checksum) return absl::OkStatus();
    return Invalid("it was trained on ", Quoted(metadata_["base_model"]), " (checksum ",
                   Quoted(metadata_["base_checksum"]), "), whose weights are not those of ",
                   Quoted(base_.name), " (checksum ", Quoted(checksum), ")");
  }

  absl::StatusOr<Adapter::Update> TakeUpdate(const std::string& stem, const TensorSpec& matrix) {
    const auto a = tensors_.find(stem + ".a");
    const int64_t rank =
        a == tensors_.end() || a->second.shape().empty() ? 1 : a->second.shape()[0];
    if (rank < 1 || rank > LowRankSource::kMaxRank) {
      return BadTensor(a->first, "has rank ", rank, ", which must be from 1 to ",
                       LowRankSource::kMaxRank);
    }
    Adapter::Update update{.rank = static_cast<int>(rank)};
    ASSIGN_OR_RETURN(update.a, Take(stem + ".a", {rank, matrix.columns}));
    ASSIGN_OR_RETURN(update.b, Take(stem + ".b", {matrix.rows, rank}));
    return update;
  }

  absl::StatusOr<std::vector<float>> Take(const std::string& name,
                                          const std::vector<int64_t>& shape) {
    const auto node = tensors_.extract(name);
    if (!node) return BadTensor(name, "is missing");
    if (node.mapped().shape() != shape) {
      return BadTensor(name, "has shape [", absl::StrJoin(node.mapped().shape(), ", "),
                       "], but must have [", absl::StrJoin(shape, ", "), "]");
    }
    ASSIGN_OR_RETURN(std::vector<float> values, node.mapped().ReadAll());
    if (std::ranges::all_of(values, [](float x) { return std::isfinite(x); })) return values;
    return BadTensor(name, "holds a value that is not finite");
  }

  absl::Status BadField(const char* name, const std::string& wanted) {
    return Invalid("its metadata's ", name, " must be ", wanted, ", not ", Quoted(metadata_[name]));
  }

  template <typename... Parts>
  absl::Status BadTensor(const std::string& name, const Parts&... parts) const {
    return Invalid("the tensor ", Quoted(name), " ", parts...);
  }

  template <typename... Parts>
  absl::Status Invalid(const Parts&... parts) const {
    return absl::InvalidArgumentError(absl::StrCat(file_.string(), ": ", parts...));
  }

  fs::path file_;
  const Checkpoint& base_;
  StoredTensor::Metadata metadata_;  // A missing field reads as empty.
  StoredTensor::Map tensors_;        // Those not yet taken.
};

}  // namespace

absl::StatusOr<fs::path> FindAdapter(const fs::path& folder, const Checkpoint& base,
                                     const WeightSource& weights) {
  ASSIGN_OR_RETURN(const std::string checksum, ChecksumOf(base.config, weights));
  std::set<std::string> matches;
  std::error_code no_folder;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, no_folder)) {
    const fs::path& file = entry.path();
    // Archives made on a Mac hold a hidden companion of each file.
    if (file.extension() != ".safetensors" || file.filename().string().starts_with('.')) continue;
    StoredTensor::Metadata metadata;
    RETURN_IF_ERROR(StoredTensor::Open(file, &metadata).status());
    if (metadata["base_checksum"] == checksum) matches.insert(file);
  }
  if (matches.size() <= 1) return matches.empty() ? fs::path() : fs::path(*matches.begin());
  return absl::InvalidArgumentError(
      absl::StrCat("several adapters were trained on ", Quoted(base.name),
                   "; choose one with --adapter: ", absl::StrJoin(matches, ", ")));
}

absl::StatusOr<Adapter> ReadAdapter(const fs::path& file, const Checkpoint& base,
                                    const WeightSource* weights) {
  return Reader(file, base).Read(weights);
}

}  // namespace repartee
