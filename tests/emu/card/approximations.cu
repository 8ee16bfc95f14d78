// Runs one approximate instruction on a card, for approximations.py.

#include <cuda_runtime_api.h>

namespace {

#define APPLY(number, mnemonic) \
  if (which == (number)) asm(mnemonic " %0, %1;" : "=f"(y) : "f"(x))

__global__ void apply(int which, float* values, int count) {
  const unsigned k = blockIdx.x * blockDim.x + threadIdx.x;
  if (k >= count) return;
  const float x = values[k];
  float y = 0;
  APPLY(0, "rcp.approx.ftz.f32");
  APPLY(1, "rsqrt.approx.ftz.f32");
  APPLY(2, "sqrt.approx.ftz.f32");
  APPLY(3, "ex2.approx.ftz.f32");
  APPLY(4, "lg2.approx.ftz.f32");
  APPLY(5, "sin.approx.ftz.f32");
  APPLY(6, "tanh.approx.f32");
  values[k] = y;
}

}  // namespace

extern "C" cudaError_t approximate(int which, float* values, int count) {
  float* on_card = nullptr;
  cudaMalloc(&on_card, count * sizeof(float));
  cudaMemcpy(on_card, values, count * sizeof(float), cudaMemcpyDefault);
  apply<<<(count + 255) / 256, 256>>>(which, on_card, count);
  cudaMemcpy(values, on_card, count * sizeof(float), cudaMemcpyDefault);
  cudaFree(on_card);
  return cudaGetLastError();
}
