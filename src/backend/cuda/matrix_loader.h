#pragma once

#include <array>
#include <memory>

#include "src/backend/cuda/resources.h"
#include "src/base/thread_pool.h"

namespace repartee::cuda {

// Streams matrices to the GPU, which rounds or quantises them. Host threads read one piece while
// the one before it is copied, so host memory stays small whatever the model's size.
class MatrixLoader {
 public:
  MatrixLoader(const Stream& stream, WeightFormat format, int threads)
      : stream_(stream), format_(format), readers_(threads) {}

  absl::StatusOr<std::unique_ptr<DeviceMatrix>> Load(const MatrixSource& source);

 private:
  absl::Status LoadPiece(const MatrixSource& source, int first, int count, const Weights& weights);

  struct Piece {
    PinnedMemory values;
    Event copied;  // Null until the piece is first used.
  };

  const Stream stream_;
  const WeightFormat format_;
  ThreadPool readers_;
  std::array<Piece, 2> pieces_;
  DeviceMemory arrived_;
};

// Replaces the contents of `memory`, and waits.
absl::Status LoadFloats(std::span<const float> values, DeviceMemory& memory, cudaStream_t stream);

}  // namespace repartee::cuda
