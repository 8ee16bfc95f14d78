// The gated RMS norm, which also ends mamba2_verify.
#pragma once

#include "queue.cuh"
#include "warpcheck/kernels.h"

namespace warpcheck::kernels {

__device__ inline float inverse_rms(float sum_of_squares, int64_t count, float epsilon) {
  return 1.0f / sqrtf(sum_of_squares / static_cast<float>(count) + epsilon);
}

/// A group's bits depend on its width and its values alone: not on the alignment, nor on how many
/// rows there are.
void enqueue_gated_rms_norm(Queue& queue, const wc_gated_rms_norm_args& args);

}  // namespace warpcheck::kernels
