// Small functions that host code and device code share.
#pragma once

#ifdef __CUDACC__
#define REPARTEE_HOST_DEVICE __host__ __device__
#else
#define REPARTEE_HOST_DEVICE
#endif

namespace repartee {

template <typename T, typename U>
REPARTEE_HOST_DEVICE constexpr T CeilDiv(T value, U divisor) {
  return (value + divisor - 1) / divisor;
}

template <typename T, typename U>
REPARTEE_HOST_DEVICE constexpr T RoundUp(T value, U multiple) {
  return CeilDiv(value, multiple) * multiple;
}

}  // namespace repartee
