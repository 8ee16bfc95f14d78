// A correct step_increment, beside a kernel whose PTX shows how the library was built. With
// DIVERGENT_BARRIER only half of a warp reaches a barrier.
#include "warpcheck/kernels.h"

namespace {

__global__ void increment(int32_t* step) {
#ifdef DIVERGENT_BARRIER
  __shared__ volatile int cells[32];
  if (threadIdx.x < 16) {
    cells[threadIdx.x] = 0;
    __syncthreads();
  }
#endif
  atomicAdd(step, threadIdx.x == 0 ? 1 : 0);
}

}  // namespace

/// The first row changes under --use_fast_math. The second uses approximate instructions anyway.
__global__ void functions(float* x) {
  x[0] = expf(-x[0]) + logf(x[1]) + tanhf(x[2]) + powf(x[3], x[4]) + sqrtf(x[5]) / x[6];
  x[1] = expm1f(x[7]) + sinhf(x[8]) + cbrtf(x[9]) + erfinvf(x[10]) + exp2f(x[11]) + rsqrtf(x[12]);
}

cudaError_t wc_step_increment(const wc_step_increment_args* args, void*, cudaStream_t stream) {
  if (args == nullptr || args->step == nullptr) return cudaErrorInvalidValue;
  increment<<<1, 32, 0, stream>>>(args->step);
  return cudaGetLastError();
}
