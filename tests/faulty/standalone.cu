// A correct step_increment that needs no other code, for libraries that emu cannot run. With
// CLUSTER_BARRIER it uses an instruction that only Hopper has.
#include "warpcheck/kernels.h"

namespace {

__global__ void increment(int32_t* step) {
#ifdef CLUSTER_BARRIER
  asm volatile("barrier.cluster.arrive;\n\tbarrier.cluster.wait;" ::: "memory");
#endif
  *step = static_cast<uint32_t>(*step) + 1;
}

}  // namespace

cudaError_t wc_step_increment(const wc_step_increment_args* args, void*, cudaStream_t stream) {
  if (args == nullptr || args->step == nullptr) return cudaErrorInvalidValue;
  increment<<<1, 1, 0, stream>>>(args->step);
  return cudaGetLastError();
}
