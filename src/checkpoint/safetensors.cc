#include "src/checkpoint/safetensors.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "src/base/files.h"
#include "src/base/status.h"
#include "src/checkpoint/json_fields.h"

namespace repartee {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

namespace {

float FromBf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

float FromF16(uint16_t bits) {
  const uint32_t shifted = (bits & 0x7FFFU) << 13;
  // The product moves the exponent's bias from 15 to 127, and is exact for subnormals too.
  uint32_t magnitude = std::bit_cast<uint32_t>(std::bit_cast<float>(shifted) * 0x1p112F);
  if ((bits & 0x7C00) == 0x7C00) magnitude |= 0x7F800000;  // Infinity or NaN.
  return std::bit_cast<float>(magnitude | (bits & 0x8000U) << 16);
}

// -1 when there are more than `most`.
int64_t ElementCount(const std::vector<int64_t>& shape, int64_t most) {
  if (std::ranges::count(shape, 0) > 0) return 0;
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (extent > most / count) return -1;
    count *= extent;
  }
  return count;
}

// An index may not point outside its folder, and its names are also passed to the `hf` client.
bool IsWeightFileName(const std::string& name) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
  };
  return name.ends_with(".safetensors") && name[0] != '-' && std::ranges::all_of(name, is_plain);
}

}  // namespace

class StoredTensor::File {
 public:
  explicit File(std::string path)
      : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  absl::StatusOr<int64_t> Size() const {
    const int64_t size = descriptor_ < 0 ? -1 : lseek(descriptor_, 0, SEEK_END);
    if (size < 0) return Unreadable();
    return size;
  }

  absl::Status Read(int64_t offset, int64_t count, void* to) const {
    for (int64_t done = 0; done < count;) {
      const ssize_t got =
          pread(descriptor_, static_cast<char*>(to) + done, count - done, offset + done);
      if (got == 0) return Damaged("it ends early");
      if (got < 0 && errno != EINTR) return Unreadable();
      done += std::max<ssize_t>(got, 0);
    }
    return absl::OkStatus();
  }

  absl::Status Damaged(const std::string& how) const {
    return absl::DataLossError(absl::StrCat(path_, " is not a whole safetensors file: ", how));
  }

 private:
  absl::Status Unreadable() const { return absl::ErrnoToStatus(errno, "cannot read " + path_); }

  std::string path_;
  int descriptor_;
};

absl::StatusOr<StoredTensor::Map> StoredTensor::Open(const std::filesystem::path& path,
                                                     Metadata* metadata) {
  const auto file = std::make_shared<const File>(path.string());
  ASSIGN_OR_RETURN(const int64_t file_bytes, file->Size());
  uint64_t header_bytes = 0;
  RETURN_IF_ERROR(file->Read(0, sizeof header_bytes, &header_bytes));
  if (header_bytes == std::bit_cast<uint64_t>(std::array{'v', 'e', 'r', 's', 'i', 'o', 'n', ' '})) {
    return file->Damaged("it is a Git LFS pointer; run `git lfs pull`");
  }
  if (header_bytes > kMaxJsonBytes) {
    return file->Damaged(absl::StrCat("its header claims ", header_bytes,
                                      " bytes, and the limit is ", kMaxJsonBytes));
  }
  std::string text(header_bytes, '\0');
  RETURN_IF_ERROR(file->Read(sizeof header_bytes, text.size(), text.data()));
  ASSIGN_OR_RETURN(JsonFields header, JsonFields::Parse(text, "the header of " + path.string()));
  const int64_t data_start = sizeof header_bytes + header_bytes;
  const int64_t data_bytes = file_bytes - data_start;

  if (metadata != nullptr) {
    JsonFields notes = header.Object("__metadata__");
    for (const std::string& name : notes.Names()) (*metadata)[name] = notes.Text(name);
    RETURN_IF_ERROR(header.status());
  }

  Map tensors;
  std::vector<std::pair<int64_t, int64_t>> extents;
  for (const std::string& name : header.Names()) {
    if (name == "__metadata__") continue;
    JsonFields entry = header.Object(name);
    StoredTensor& tensor = tensors[name];
    const std::string type = entry.Text("dtype");
    if (type != "F32" && type != "F16" && type != "BF16") {
      entry.Fail("dtype", "is " + Quoted(type) + "; only F32, F16 and BF16 are implemented");
    }
    tensor.type_ = type == "F32" ? Type::kF32 : type == "F16" ? Type::kF16 : Type::kBf16;
    tensor.shape_ = entry.Counts("shape");
    const std::vector<int64_t> offsets = entry.Counts("data_offsets");
    if (offsets.size() != 2) entry.Fail("data_offsets", "must be two numbers");
    RETURN_IF_ERROR(header.status());

    if (offsets[1] > data_bytes) return file->Damaged("it ends before " + Quoted(name) + " does");
    tensor.elements_ = ElementCount(tensor.shape_, data_bytes / tensor.element_bytes());
    if (tensor.elements_ < 0 ||
        offsets[1] - offsets[0] != tensor.elements_ * tensor.element_bytes()) {
      return file->Damaged("the shape of " + Quoted(name) + " does not match its bytes");
    }
    tensor.file_ = file;
    tensor.offset_ = data_start + offsets[0];
    extents.emplace_back(offsets[0], offsets[1]);
  }

  extents.emplace_back(data_bytes, data_bytes);
  std::ranges::sort(extents);
  int64_t reached = 0;
  for (const auto& [begin, end] : extents) {
    if (begin != reached) return file->Damaged("its tensors overlap or leave a gap");
    reached = end;
  }
  return tensors;
}

absl::Status StoredTensor::Read(Range rows, Range columns, float* values) const {
  const int64_t width = shape_.empty() ? 1 : shape_.back();
  const int64_t height = width == 0 ? 0 : elements_ / width;
  const auto within = [](Range range, int64_t extent) {
    return range.first >= 0 && range.count >= 0 && range.count <= extent - range.first;
  };
  if (!within(rows, height) || !within(columns, width)) {
    return absl::OutOfRangeError("a block lies outside its tensor");
  }
  if (columns.count == width) return ReadRun(rows.first * width, rows.count * width, values);
  for (int64_t row = 0; row < rows.count; ++row) {
    RETURN_IF_ERROR(ReadRun((rows.first + row) * width + columns.first, columns.count,
                            values + row * columns.count));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<float>> StoredTensor::ReadAll() const {
  std::vector<float> values(elements_);
  RETURN_IF_ERROR(ReadRun(0, elements_, values.data()));
  return values;
}

absl::Status StoredTensor::ReadRun(int64_t first, int64_t count, float* values) const {
  const int64_t offset = offset_ + first * element_bytes();
  if (type_ == Type::kF32) return file_->Read(offset, count * element_bytes(), values);
  constexpr int64_t kChunk = 16384;
  uint16_t halves[kChunk];
  for (int64_t done = 0; done < count; done += kChunk) {
    const int64_t size = std::min(kChunk, count - done);
    RETURN_IF_ERROR(file_->Read(offset + done * element_bytes(), size * element_bytes(), halves));
    if (type_ == Type::kBf16) {
      for (int64_t i = 0; i < size; ++i) values[done + i] = FromBf16(halves[i]);
    } else {
      for (int64_t i = 0; i < size; ++i) values[done + i] = FromF16(halves[i]);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> WeightFiles(const std::filesystem::path& folder) {
  if (Exists(folder / kSingleWeightFile) || !Exists(folder / kWeightIndexFile)) {
    return std::vector<std::string>{kSingleWeightFile};
  }
  ASSIGN_OR_RETURN(JsonFields index, JsonFields::Load(folder / kWeightIndexFile));
  JsonFields weight_map = index.Object("weight_map");
  std::set<std::string> files;
  for (const std::string& tensor : weight_map.Names()) {
    const std::string file = weight_map.Text(tensor);
    if (!IsWeightFileName(file)) {
      weight_map.Fail(tensor, "must name a .safetensors file in this folder, not " + Quoted(file));
    }
    files.insert(file);
  }
  if (files.empty()) index.Fail("weight_map", "is missing or empty");
  RETURN_IF_ERROR(index.status());
  return std::vector<std::string>(files.begin(), files.end());
}

}  // namespace repartee
