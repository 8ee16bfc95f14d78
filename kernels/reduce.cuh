// The reductions that other operators are built from. Their order of summation depends on the
// shape and on the alignment of the tensors.
#pragma once

#include <initializer_list>

#include "queue.cuh"

namespace warpcheck::kernels {

/// y[r] = sum_c x[r,c].
void enqueue_row_sum(Queue& queue, const float* x, float* y, int64_t rows, int64_t cols);

/// y[r] = max_c x[r,c], passing over NaN.
void enqueue_row_max(Queue& queue, const float* x, float* y, int64_t rows, int64_t cols);

/// y[o,i] = sum_a x[o,a,i].
void enqueue_axis_sum(Queue& queue, const float* x, float* y, int64_t outer, int64_t axis,
                      int64_t inner);

/// What each block of an earlier launch has to add to some results, one after the other.
struct Shares {
  const float* data;
  int64_t count;
  int64_t stride;
};

struct ShareTarget {
  float* data;
  int64_t size;
};

constexpr int kMaxShareTargets = 4;
constexpr int64_t kMaxShares = 4096;  ///< More are added faster by enqueue_axis_sum.

/// Adds the shares in one launch, in an order that their count fixes.
void enqueue_share_sums(Queue& queue, const Shares& shares,
                        std::initializer_list<ShareTarget> targets);

/// y[r] = sum_c x[r,c]^2.
void enqueue_row_sum_squares(Queue& queue, const float* x, float* y, int64_t rows, int64_t cols);

}  // namespace warpcheck::kernels
