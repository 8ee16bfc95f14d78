// Asynchronous copies of a matrix tile into shared memory.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "pack.cuh"

namespace warpcheck::kernels {

/// The part of a row-major matrix from one element down and to the right.
struct Corner {
  const float* data;
  int64_t stride;
  int64_t rows;
  int64_t cols;
};

/// Starts to copy `source` into the first kCols columns of `tile`, with zeros where the matrix has
/// ended. All kThreads threads of the block call; the tile is 16-byte aligned.
template <int kThreads, int kCols, int kRows, int kPitch>
__device__ void start_tile_copy(float (&tile)[kRows][kPitch], const Corner& source) {
  constexpr int kPacksInRow = kCols / 4;
  constexpr int kRowsAtOnce = kThreads / kPacksInRow;
  static_assert(kThreads % kPacksInRow == 0 && kRows % kRowsAtOnce == 0 && kPitch % 4 == 0);
  const int rows = static_cast<int>(lesser(source.rows, kRows));
  const int cols = static_cast<int>(lesser(source.cols, kCols));

  if (pack_aligned(source.data) && ((source.stride | cols) & 3) == 0) {
    const int col = static_cast<int>(threadIdx.x % kPacksInRow) * 4;
    const int first_row = static_cast<int>(threadIdx.x / kPacksInRow);
    const float* from = source.data + first_row * source.stride + col;
#pragma unroll
    for (int pass = 0; pass < kRows / kRowsAtOnce; ++pass) {
      const int row = first_row + pass * kRowsAtOnce;
      if (row < rows && col < cols) {
        __pipeline_memcpy_async(&tile[row][col], from, sizeof(Float4));
      } else {
        store_pack(&tile[row][col], Float4{});
      }
      from += kRowsAtOnce * source.stride;
    }
    return;
  }
#pragma unroll 1
  for (unsigned index = threadIdx.x; index < kRows * kCols; index += kThreads) {
    const int row = static_cast<int>(index / kCols);
    const int col = static_cast<int>(index % kCols);
    if (row < rows && col < cols) {
      __pipeline_memcpy_async(&tile[row][col], source.data + row * source.stride + col,
                              sizeof(float));
    } else {
      tile[row][col] = 0.0f;
    }
  }
}

/// Waits until every copy that the block has started can be read by all of its threads.
__device__ inline void finish_tile_copies() {
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
}

/// The block's dynamic shared memory.
template <typename T>
__device__ T& dynamic_shared() {
  extern __shared__ Float4 dynamic_shared_packs[];
  return *reinterpret_cast<T*>(dynamic_shared_packs);
}

/// A thread's place in a grid of threads kAcross wide. Each four neighbouring lanes form a square,
/// so that they fetch two packs of each operand and not four of one.
template <int kAcross>
struct Seat {
  int row;
  int col;

  __device__ explicit Seat(unsigned thread)
      : row(static_cast<int>(thread / (2 * kAcross) * 2 + thread / 2 % 2)),
        col(static_cast<int>(thread / 4 % (kAcross / 2) * 2 + thread % 2)) {}
};

}  // namespace warpcheck::kernels
