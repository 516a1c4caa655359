#pragma once

#include <chrono>

namespace repartee {

using Clock = std::chrono::steady_clock;

inline float SecondsSince(Clock::time_point start) {
  return std::chrono::duration<float>(Clock::now() - start).count();
}

}  // namespace repartee
