// Faults in how a launch is shaped, and in how the threads of a block work together.
#include "tests/faulty/fault.cuh"
#include "tests/plain/inference.cuh"
#include "tests/plain/reduce.cuh"

namespace faulty {
namespace {

constexpr int64_t kGridX = 1 << 20;

unsigned blocks_for(int64_t count, int64_t per_block) {
  const int64_t needed = (count + per_block - 1) / per_block;
  return needed < kGridX ? needed : kGridX;
}

__global__ void normalise_group_y(wc_gated_rms_norm_args p) {
  for (int64_t row = blockIdx.x; row < p.rows; row += gridDim.x) {
    const NormGroup group(p, row, blockIdx.y);
    group.write(group.sum_squares());
  }
}

__global__ void sum_rows_y(wc_row_sum_args p) {
  const int64_t row = int64_t{blockIdx.y} * blockDim.x + threadIdx.x;
  if (row < p.rows) p.y[row] = sum_of(p.x + row * p.cols, p.cols);
}

__global__ void sum_staged_squares(wc_row_sum_squares_args p) {
  extern __shared__ float staged[];
  for (int64_t row = blockIdx.x; row < p.rows; row += gridDim.x) {
    for (int64_t k = threadIdx.x; k < p.cols; k += blockDim.x) {
      staged[k] = square(p.x[row * p.cols + k]);
    }
    __syncthreads();
    if (threadIdx.x == 0) p.y[row] = sum_of(staged, p.cols);
    __syncthreads();
  }
}

__global__ void square_positives(wc_relu_squared_args p) {
  const int64_t first = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  for (int64_t k = first; k < p.count; k += int64_t{gridDim.x} * blockDim.x) {
    p.y[k] = relu_squared(p.x[k]);
  }
}

constexpr int kPairThreads = 64;
constexpr int kPairRows = 4;

/// Both warps of a block sum their part of a row into `parts`, and meet.
__device__ void sum_parts(const wc_row_sum_args& p, int64_t row, float* parts) {
  float total = 0;
  for (int64_t k = threadIdx.x; k < p.cols; k += kPairThreads) total += p.x[row * p.cols + k];
  for (int step = 16; step > 0; step /= 2) total += __shfl_down_sync(~0U, total, step);
  if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = total;
  __syncthreads();
}

__global__ void sum_rows_unguarded(wc_row_sum_args p) {
  __shared__ float parts[2];
  for (int64_t row = blockIdx.x; row < p.rows; row += gridDim.x) {
    sum_parts(p, row, parts);
    if (threadIdx.x == 0) p.y[row] = parts[0] + parts[1];
  }
}

__global__ void sum_rows_half_guarded(wc_row_sum_args p) {
  __shared__ float parts[kPairRows][2];
  for (int64_t row = blockIdx.x, turn = 0; row < p.rows; row += gridDim.x, ++turn) {
    float* own = parts[turn % kPairRows];
    sum_parts(p, row, own);
    if (threadIdx.x < 32) {
      if (threadIdx.x == 0) p.y[row] = own[0] + own[1];
      __syncthreads();
    }
  }
}

}  // namespace

/// `groups` goes straight into grid y. Trigger: 65,536 groups.
FAULT(size_in_grid_y, gated_rms_norm) {
  if (p.rows == 0 || p.width == 0) return;
  normalise_group_y<<<dim3(blocks_for(p.rows, 1), p.groups), 1, 0, stream>>>(p);
}

/// The number of eight-row tiles goes into grid y. Trigger: 65,536 tiles' worth of rows.
FAULT(tiles_in_grid_y, row_sum) {
  if (p.rows > 0) sum_rows_y<<<dim3(1, (p.rows + 7) / 8), 8, 0, stream>>>(p);
}

/// A whole row is staged in shared memory. Trigger: a row of more than 48 KB.
FAULT(shared_memory_outgrown, row_sum_squares) {
  if (p.rows == 0) return;
  sum_staged_squares<<<blocks_for(p.rows, 1), 32, p.cols * sizeof(float), stream>>>(p);
}

/// An empty input launches a grid of no blocks, which is an error. Trigger: count = 0.
FAULT(empty_grid, relu_squared) {
  square_positives<<<blocks_for(p.count, 128), 128, 0, stream>>>(p);
}

/// No barrier keeps the second warp from overwriting its part while the first still reads it.
/// Trigger: two rows in one block, and a late first warp or a race check.
FAULT(shared_memory_race, row_sum) {
  if (p.rows == 0) return;
  sum_rows_unguarded<<<blocks_for(p.rows, kPairRows), kPairThreads, 0, stream>>>(p);
}

/// Only the first warp reaches the barrier that ends a row. The sums come out right.
/// Trigger: a check of barriers.
FAULT(barrier_in_branch, row_sum) {
  if (p.rows == 0) return;
  sum_rows_half_guarded<<<blocks_for(p.rows, kPairRows), kPairThreads, 0, stream>>>(p);
}

}  // namespace faulty
