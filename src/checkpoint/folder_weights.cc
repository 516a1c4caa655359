#include "src/checkpoint/folder_weights.h"

#include <cstring>
#include <optional>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "src/base/files.h"
#include "src/base/status.h"
#include "src/checkpoint/families.h"
#include "src/checkpoint/json_fields.h"
#include "src/checkpoint/safetensors.h"

namespace repartee {
namespace {

std::vector<int64_t> StoredShape(const TensorSpec& tensor) {
  if (tensor.rows == 1 && !IsMatrix(tensor)) return {tensor.columns};
  return {tensor.rows, tensor.columns};
}

class FolderWeights final : public WeightSource {
 public:
  FolderWeights(std::filesystem::path folder, ModelConfig config)
      : folder_(std::move(folder)), config_(std::move(config)) {}

  absl::Status Open() {
    ASSIGN_OR_RETURN(StoredTensor::Map stored, OpenFiles());
    if (config_.encoder) {
      // Each stack has its own name for the embedding, and any of the three may be stored.
      for (const char* name : {"decoder.embed_tokens.weight", "encoder.embed_tokens.weight"}) {
        if (const auto node = stored.extract(name)) {
          stored.emplace(TensorName(config_, WeightOf(config_, Part::kEmbedding)), node.mapped());
        }
      }
    }
    if (config_.tied) {
      // The one table may be stored under either name, or under both.
      const TensorSpec head = WeightOf(config_, Part::kHead);
      if (stored.contains(TensorName(config_, head))) {
        ASSIGN_OR_RETURN(StoredTensor table, Take(stored, head));
        const std::string embedding = TensorName(config_, WeightOf(config_, Part::kEmbedding));
        if (!stored.emplace(embedding, table).second) second_table_ = std::move(table);
      }
    }
    for (const TensorSpec& tensor : Manifest(config_)) {
      ASSIGN_OR_RETURN(tensors_[KeyOf(tensor)], Take(stored, tensor));
    }
    for (const auto& [name, unused] : stored) {
      // Older releases of transformers saved this table, which follows from the config.
      if (name.ends_with(".rotary_emb.inv_freq")) continue;
      // The first T5 checkpoints have this one, which transformers ignores too.
      if (name.ends_with(".EncDecAttention.relative_attention_bias.weight")) continue;
      return Mismatch(Quoted(name) + " has no place in the model that config.json describes");
    }
    return absl::OkStatus();
  }

  absl::Status Read(const TensorSpec& tensor, Range rows, Range columns,
                    float* values) const override {
    const auto stored = tensors_.find(KeyOf(tensor));
    if (stored == tensors_.end()) return Missing(tensor);
    RETURN_IF_ERROR(stored->second.Read(rows, columns, values));
    if (tensor.part != Part::kEmbedding || !second_table_) return absl::OkStatus();

    std::vector<float> copy(rows.count * columns.count);
    RETURN_IF_ERROR(second_table_->Read(rows, columns, copy.data()));
    if (std::memcmp(copy.data(), values, copy.size() * sizeof(float)) == 0) return absl::OkStatus();
    return Mismatch(absl::StrCat(Quoted(TensorName(config_, WeightOf(config_, Part::kHead))),
                                 " differs from the embedding, but config.json ties them; set "
                                 "tie_word_embeddings to false"));
  }

 private:
  using Key = std::tuple<Part, int, bool>;
  static Key KeyOf(const TensorSpec& tensor) { return {tensor.part, tensor.layer, tensor.is_bias}; }

  absl::StatusOr<StoredTensor::Map> OpenFiles() const {
    if (!Exists(folder_ / kSingleWeightFile) && !Exists(folder_ / kWeightIndexFile)) {
      return absl::NotFoundError(absl::StrCat(folder_.string(), " has neither ", kSingleWeightFile,
                                              " nor ", kWeightIndexFile,
                                              "; only safetensors weights are read"));
    }
    ASSIGN_OR_RETURN(const std::vector<std::string> files, WeightFiles(folder_));
    StoredTensor::Map all;
    for (const std::string& file : files) {
      ASSIGN_OR_RETURN(StoredTensor::Map tensors, StoredTensor::Open(folder_ / file));
      all.merge(tensors);
      if (!tensors.empty()) return Mismatch(Quoted(tensors.begin()->first) + " is in two files");
    }
    return all;
  }

  absl::StatusOr<StoredTensor> Take(StoredTensor::Map& stored, const TensorSpec& tensor) const {
    const auto node = stored.extract(TensorName(config_, tensor));
    if (!node) return Missing(tensor);
    if (node.mapped().shape() != StoredShape(tensor)) {
      return Mismatch(absl::StrCat(
          Quoted(node.key()), " has shape [", absl::StrJoin(node.mapped().shape(), ", "),
          "], but config.json implies [", absl::StrJoin(StoredShape(tensor), ", "), "]"));
    }
    return node.mapped();
  }

  absl::Status Missing(const TensorSpec& tensor) const {
    return Mismatch(Quoted(TensorName(config_, tensor)) + " is missing");
  }

  absl::Status Mismatch(const std::string& problem) const {
    return absl::InvalidArgumentError(absl::StrCat(folder_.string(), ": the tensor ", problem));
  }

  std::filesystem::path folder_;
  ModelConfig config_;
  std::map<Key, StoredTensor> tensors_;
  std::optional<StoredTensor> second_table_;  // Of a tied model; compared as the first is read.
};

}  // namespace

absl::StatusOr<std::unique_ptr<WeightSource>> OpenFolderWeights(const std::filesystem::path& folder,
                                                                const ModelConfig& config) {
  auto weights = std::make_unique<FolderWeights>(folder, config);
  RETURN_IF_ERROR(weights->Open());
  return weights;
}

}  // namespace repartee
