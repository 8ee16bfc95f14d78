// Scalar functions. All of them keep NaN, which fmaxf and fminf would drop.
#pragma once

#include <cuda_runtime.h>

namespace warpcheck::kernels {

__device__ inline float at_least(float value, float low) { return value < low ? low : value; }
__device__ inline float at_most(float value, float high) { return value > high ? high : value; }

__device__ inline float clamp(float value, float low, float high) {
  return at_most(at_least(value, low), high);
}

__device__ inline float sigmoid(float z) { return 1.0f / (1.0f + expf(-z)); }

/// For many sigmoids in a row, whose latencies a division's branch would keep from overlapping. The
/// reciprocal is within 1 ulp, and keeps subnormals.
__device__ inline float branchless_sigmoid(float z) {
  float value;
  asm("rcp.approx.f32 %0, %1;" : "=f"(value) : "f"(1.0f + expf(-z)));
  return value;
}

__device__ inline float silu(float z) { return __fmul_rn(z, sigmoid(z)); }
__device__ inline float elu(float z) {
  const float below = expf(z) - 1.0f;  // Always taken: cheaper than a branch that splits warps.
  return z > 0.0f ? z : below;
}

/// The derivative of elu, from its output.
__device__ inline float elu_slope(float output) { return output > 0.0f ? 1.0f : output + 1.0f; }

/// log(1 + e^z), in a form that cannot overflow.
__device__ inline float softplus(float z) {
  return __fadd_rn(at_least(z, 0.0f), log1pf(expf(-fabsf(z))));
}

}  // namespace warpcheck::kernels
