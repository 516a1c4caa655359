#include "src/backend/cuda/low_rank.h"

#include <vector>

#include "src/backend/cuda/matrix_loader.h"
#include "src/base/status.h"

namespace repartee::cuda {

absl::StatusOr<std::unique_ptr<DeviceLowRank>> DeviceLowRank::Load(const LowRankSource& source,
                                                                   cudaStream_t stream) {
  std::vector<float> values = source.a;
  for (int r = 0; r < source.rank; ++r) {
    for (int output = 0; output < source.outputs; ++output) {
      values.push_back(source.b[output * source.rank + r]);
    }
  }
  auto update = std::make_unique<DeviceLowRank>();
  RETURN_IF_ERROR(LoadFloats(values, update->values, stream));
  const float* a = update->values.as<float>();
  update->weights = {a, a + source.a.size(), source.rank, source.inputs, source.outputs};
  return update;
}

}  // namespace repartee::cuda
