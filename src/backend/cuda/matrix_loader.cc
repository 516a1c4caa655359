#include "src/backend/cuda/matrix_loader.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "kernels/cuda/int8_layout.h"
#include "kernels/cuda/weights.h"
#include "src/base/status.h"

namespace repartee::cuda {
namespace {

constexpr int64_t kPieceValues = 8 << 20;

}  // namespace

absl::Status LoadFloats(std::span<const float> values, DeviceMemory& memory, cudaStream_t stream) {
  if (values.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(memory.Reserve(values.size_bytes()).status());
  return CopyNow(memory.as<void>(), values.data(), values.size_bytes(), cudaMemcpyHostToDevice,
                 stream);
}

absl::StatusOr<std::unique_ptr<DeviceMatrix>> MatrixLoader::Load(const MatrixSource& source) {
  for (const int64_t width : {source.inputs, source.gated ? source.outputs / 2 : 0}) {
    if (width % 8 == 0) continue;
    return absl::UnimplementedError(
        absl::StrCat("the CUDA back end needs widths that are multiples of 8, not ", width));
  }
  auto matrix = std::make_unique<DeviceMatrix>();
  if (format_ == WeightFormat::kInt8) {
    RETURN_IF_ERROR(
        ReserveZeroed(matrix->values, Int8Bytes(source.outputs, source.inputs), stream_.handle));
    RETURN_IF_ERROR(matrix->scales.Reserve(source.outputs * sizeof(float)).status());
  } else {
    RETURN_IF_ERROR(matrix->values.Reserve(source.outputs * source.inputs * sizeof(Bf16)).status());
  }
  RETURN_IF_ERROR(LoadFloats(source.bias, matrix->bias, stream_.handle));
  matrix->weights = {matrix->values.as<void>(), matrix->scales.as<float>(),
                     static_cast<int>(source.outputs), static_cast<int>(source.inputs)};

  const int64_t piece = CeilDiv(kPieceValues, source.inputs);
  for (int64_t first = 0; first < source.outputs; first += piece) {
    RETURN_IF_ERROR(
        LoadPiece(source, first, std::min(piece, source.outputs - first), matrix->weights));
  }
  return matrix;
}

absl::Status MatrixLoader::LoadPiece(const MatrixSource& source, int first, int count,
                                     const Weights& weights) {
  std::swap(pieces_[0], pieces_[1]);
  Piece& piece = pieces_[0];
  if (piece.copied == nullptr) {
    ASSIGN_OR_RETURN(piece.copied, NewEvent());
  } else {
    RETURN_IF_ERROR(Check(cudaEventSynchronize(piece.copied.get()), "loading weights"));
  }
  const int64_t bytes = count * source.inputs * sizeof(float);
  RETURN_IF_ERROR(piece.values.Reserve(bytes).status());
  RETURN_IF_ERROR(arrived_.Reserve(bytes).status());

  const int64_t share = CeilDiv(count, readers_.size());
  readers_.ParallelFor(CeilDiv(count, share), [&](int64_t index, int /*worker*/) {
    const int64_t done = index * share;
    source.read(first + done, std::min(share, count - done),
                piece.values.as<float>() + done * source.inputs);
  });
  RETURN_IF_ERROR(Check(cudaMemcpyAsync(arrived_.as<void>(), piece.values.as<void>(), bytes,
                                        cudaMemcpyHostToDevice, stream_.handle),
                        "loading weights"));
  RETURN_IF_ERROR(Check(cudaEventRecord(piece.copied.get(), stream_.handle), "loading weights"));
  StoreWeights(stream_, arrived_.as<float>(), first, count, weights);
  return Check(cudaGetLastError(), "loading weights");
}

}  // namespace repartee::cuda
