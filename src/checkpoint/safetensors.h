// The safetensors format: a length, a JSON header, then the tensors' bytes.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "src/model/weights.h"

namespace repartee {

// One tensor of an open file, which it keeps open. Thread-safe.
class StoredTensor {
 public:
  using Map = std::map<std::string, StoredTensor>;
  using Metadata = std::map<std::string, std::string>;

  // The tensors of a file, by name. Their types are F32, F16 or BF16, and their bytes fill the
  // file. Also fills `metadata`, unless that is null.
  static absl::StatusOr<Map> Open(const std::filesystem::path& path, Metadata* metadata = nullptr);

  const std::vector<int64_t>& shape() const { return shape_; }

  // Reads a block as float32. The last dimension gives the columns, and the others the rows. The
  // file is not mapped, so it never counts towards the process's memory.
  absl::Status Read(Range rows, Range columns, float* values) const;
  absl::StatusOr<std::vector<float>> ReadAll() const;

 private:
  class File;
  enum class Type { kF32, kF16, kBf16 };

  int element_bytes() const { return type_ == Type::kF32 ? 4 : 2; }
  absl::Status ReadRun(int64_t first, int64_t count, float* values) const;

  std::shared_ptr<const File> file_;
  Type type_ = Type::kF32;
  std::vector<int64_t> shape_;
  int64_t offset_ = 0;  // From the start of the file.
  int64_t elements_ = 0;
};

inline constexpr char kSingleWeightFile[] = "model.safetensors";
inline constexpr char kWeightIndexFile[] = "model.safetensors.index.json";

// The names of the files that hold a folder's weights, whether or not they are there: the single
// file, unless the folder has an index in its place.
absl::StatusOr<std::vector<std::string>> WeightFiles(const std::filesystem::path& folder);

}  // namespace repartee
