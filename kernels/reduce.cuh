// The reductions that other operators are built from. Their order of summation depends on the
// shape and on the alignment of the tensors.
#pragma once

#include "queue.cuh"

namespace warpcheck::kernels {

/// y[r] = sum_c x[r,c].
void enqueue_row_sum(Queue& queue, const float* x, float* y, int64_t rows, int64_t cols);

/// y[r] = max_c x[r,c], passing over NaN.
void enqueue_row_max(Queue& queue, const float* x, float* y, int64_t rows, int64_t cols);

/// y[o,i] = sum_a x[o,a,i].
void enqueue_axis_sum(Queue& queue, const float* x, float* y, int64_t outer, int64_t axis,
                      int64_t inner);

/// y[r] = sum_c x[r,c]^2.
void enqueue_row_sum_squares(Queue& queue, const float* x, float* y, int64_t rows, int64_t cols);

}  // namespace warpcheck::kernels
