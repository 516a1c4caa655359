// Kernels on one row. The compiler vectorises the loops that have no sum or branch.
#pragma once

#include "kernels/cpu/vector/simd.h"

REPARTEE_BEGIN_VECTOR_CODE

HWY_INLINE float SumOfSquares(const float* values, int count) {
  Floats sums = hn::Zero(kFloats);
  int i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    sums = hn::MulAdd(Load(values + i), Load(values + i), sums);
  }
  float sum = SumOf(sums);
  for (; i < count; ++i) sum += values[i] * values[i];
  return sum;
}

inline void Add(const float* update, int count, float* sum) {
  for (int i = 0; i < count; ++i) sum[i] += update[i];
}

inline void RmsNorm(const float* values, const float* weight, int count, float epsilon,
                    float* out) {
  const float factor = 1 / std::sqrt(SumOfSquares(values, count) / count + epsilon);
  for (int i = 0; i < count; ++i) out[i] = values[i] * factor * weight[i];
}

inline void Rotate(const float* HWY_RESTRICT turns, int half, float* HWY_RESTRICT head) {
  for (int i = 0; i < half; ++i) {
    const float x = head[i];
    const float y = head[half + i];
    head[i] = x * turns[i] - y * turns[half + i];
    head[half + i] = y * turns[i] + x * turns[half + i];
  }
}

inline void Activate(GateActivation activation, float* gate, const float* up, int count) {
  // Both are x * sigmoid(a x + b x^3), because (1 + tanh(z)) / 2 = sigmoid(2 z).
  const bool gelu = activation == GateActivation::kGeluTanh;
  const float a = gelu ? 1.59576912F : 1;
  const float b = gelu ? 0.044715F * a : 0;
  for (int i = 0; i < count; i += kLanes) {
    const Floats x = Load(gate + i);
    const Floats exponent = hn::Mul(x, hn::MulAdd(hn::Mul(x, Splat(-b)), x, Splat(-a)));
    const Floats divisor = hn::Add(Splat(1), Exp(hn::Min(exponent, Splat(60))));
    Store(hn::Mul(hn::Div(x, divisor), Load(up + i)), gate + i);
  }
}

inline float LogSumExp(const float* values, int count) {
  const int whole = count / kPanelWidth * kPanelWidth;
  Floats largest[kPanelVectors];
  for (Floats& vector : largest) vector = Splat(-kInfinity);
  for (int i = 0; i < whole; i += kPanelWidth) {
    REPARTEE_UNROLL
    for (int v = 0; v < kPanelVectors; ++v) {
      largest[v] = hn::Max(largest[v], Load(values + i + v * kLanes));
    }
  }
  float peak = -kInfinity;
  for (const Floats& vector : largest) peak = std::max(peak, MaxOf(vector));
  for (int i = whole; i < count; ++i) peak = std::max(peak, values[i]);

  // Float sums are kept short, or they would drop small terms. 0 * x is NaN if x is not finite.
  constexpr int kRun = 64 * kLanes;
  double sum = 0;
  for (int first = 0; first < whole; first += kRun) {
    Floats sums = hn::Zero(kFloats);
    for (int i = first; i < std::min(first + kRun, whole); i += kLanes) {
      const Floats x = Load(values + i);
      sums = hn::Add(sums, hn::MulAdd(x, hn::Zero(kFloats), Exp(hn::Sub(x, Splat(peak)))));
    }
    sum += SumOf(sums);
  }
  for (int i = whole; i < count; ++i) sum += 0 * values[i] + std::exp(values[i] - peak);
  return static_cast<float>(peak + std::log(sum));
}

inline int FindAbove(const float* values, int begin, int end, float threshold) {
  for (; begin + kLanes <= end; begin += kLanes) {
    const auto above = hn::Gt(Load(values + begin), Splat(threshold));
    if (!hn::AllFalse(kFloats, above)) return begin + hn::FindFirstTrue(kFloats, above);
  }
  while (begin < end && !(values[begin] > threshold)) ++begin;
  return begin;
}

REPARTEE_END_VECTOR_CODE
