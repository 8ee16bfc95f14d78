// bfloat16, held as its bits.
#pragma once

#include <cuda_runtime.h>

#include "warpcheck/kernels.h"

namespace warpcheck::kernels {

constexpr wc_bf16 kBf16Nan = 0x7fff;

__device__ inline float from_bf16(wc_bf16 bits) { return __uint_as_float(uint32_t{bits} << 16); }

/// Rounds to nearest, ties to even.
__device__ inline wc_bf16 to_bf16(float value) {
  wc_bf16 bits = 0;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

}  // namespace warpcheck::kernels
