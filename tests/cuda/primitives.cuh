// Compiled twice: by nvcc for the GPU, and as C++ over the stand-in headers.
#pragma once

#include <cuda_runtime.h>

#include "kernels/cuda/ptx.cuh"
#include "tests/cuda/primitives.h"

namespace repartee::primitives {
namespace {

using namespace repartee::cuda;

constexpr unsigned kEveryLane = 0xFFFFFFFFU;

struct Shared {
  uint32_t rows[kThreads][4];
  int32_t atomics[2];
};

__global__ void PrimitivesKernel(const Inputs* inputs, Outputs* outputs) {
  WaitForEarlierKernels();
  const Inputs& in = inputs[threadIdx.x];
  Outputs& out = outputs[threadIdx.x];
  Shared& shared = *reinterpret_cast<Shared*>(SharedMemory());

  // Odd threads copy in a second group, and every fifth thread fills with zeros.
  for (unsigned group = 0; group < 2; ++group) {
    if (threadIdx.x % 2 == group) {
      CopyAsync(shared.rows[threadIdx.x], in.chunk, threadIdx.x % 5 != 0);
    }
    CommitCopies();
  }
  WaitForCopies<1>();
  if (threadIdx.x % 2 == 1) WaitForCopies<0>();
  for (int i = 0; i < 4; ++i) out.copied[i] = shared.rows[threadIdx.x][i];
  if (threadIdx.x < 2) shared.atomics[threadIdx.x] = 0;
  __syncthreads();

  LoadMatrices(out.matrices, shared.rows[in.row]);
  LoadMatricesTransposed(out.transposed, shared.rows[in.row]);
  for (int i = 0; i < 4; ++i) out.sum[i] = in.sum[i];
  MultiplyAdd(out.sum, in.a, in.b[0], in.b[1]);

  out.packed = PackBf16(in.to_round[0], in.to_round[1]);
  out.difference = SubtractBf16Pairs(in.a[0], in.b[0]);
  out.power = FastExp2(in.exponent);
  out.reciprocal = FastReciprocal(in.divisor);
  out.inverse_root = rsqrtf(fabsf(in.sum[0]));
  FastSinCos(in.angle, out.sine, out.cosine);

  out.shuffled = __shfl_sync(kEveryLane, in.chunk[0], static_cast<int>(in.lane));
  const auto wide = static_cast<unsigned long long>(in.chunk[1]) << 32 | in.chunk[2];
  for (int i = 0; i < 5; ++i) out.butterflies[i] = __shfl_xor_sync(kEveryLane, wide, 1 << i);

  atomicAdd(&shared.atomics[0], static_cast<int>(in.row));
  atomicMax(&shared.atomics[1], static_cast<int>(in.chunk[3]));
  __syncthreads();
  for (int i = 0; i < 2; ++i) out.atomics[i] = shared.atomics[i];
}

inline const char* Run(const Inputs* inputs, Outputs* outputs) {
  constexpr size_t kInputBytes = kThreads * sizeof(Inputs);
  constexpr size_t kOutputBytes = kThreads * sizeof(Outputs);
  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(1);
  config.blockDim = dim3(kThreads);
  config.dynamicSmemBytes = sizeof(Shared);
  void* in = nullptr;
  void* out = nullptr;
  cudaStreamCreateWithFlags(&config.stream, cudaStreamNonBlocking);
  cudaMalloc(&in, kInputBytes);
  cudaMalloc(&out, kOutputBytes);
  cudaMemsetAsync(out, 0, kOutputBytes, config.stream);
  cudaMemcpyAsync(in, inputs, kInputBytes, cudaMemcpyHostToDevice, config.stream);
  cudaLaunchKernelEx(&config, PrimitivesKernel, static_cast<const Inputs*>(in),
                     static_cast<Outputs*>(out));
  cudaMemcpyAsync(outputs, out, kOutputBytes, cudaMemcpyDeviceToHost, config.stream);
  cudaStreamSynchronize(config.stream);
  cudaFree(in);
  cudaFree(out);
  cudaStreamDestroy(config.stream);
  const cudaError_t error = cudaGetLastError();
  return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

}  // namespace
}  // namespace repartee::primitives
