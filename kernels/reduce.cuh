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

/// Terms in scratch, few enough for one block to add with block_sum_of.
struct PartialSums {
  const float* values;
  int64_t count;

  /// The block that adds them.
  Grid grid() const {
    return {.blocks = 1, .threads = power_of_two_for(greater(count / 4, kWarp), 4 * kBlock)};
  }
};

/// Partial sums whose total is sum_k x[k]^2.
PartialSums enqueue_partial_squares(Queue& queue, const float* x, int64_t count);

}  // namespace warpcheck::kernels
