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

/// Copies into the first kCols columns of a 16-byte aligned tile of kRows rows. All kThreads
/// threads of the block call each function.
template <int kThreads, int kRows, int kCols>
class TileCopy {
 public:
  /// Starts to copy `source`, with zeros where the matrix has ended.
  template <int kPitch>
  __device__ static void start(float (&tile)[kRows][kPitch], const Corner& source) {
    const int rows = static_cast<int>(lesser(source.rows, kRows));
    const int cols = static_cast<int>(lesser(source.cols, kCols));
    if (has_aligned_rows(source) && cols % 4 == 0) {
      return start_packs(tile, first_pack(source), source.stride,
                         [&](int row) { return row < rows && pack_col() < cols; });
    }
#pragma unroll 1
    for (int first = 0; first != kRows; first += kThreads / kCols) {
      const int row = first + static_cast<int>(threadIdx.x / kCols);
      const int col = static_cast<int>(threadIdx.x % kCols);
      if (row < rows && col < cols) {
        __pipeline_memcpy_async(&tile[row][col], source.data + row * source.stride + col,
                                sizeof(float));
      } else {
        tile[row][col] = 0.0f;
      }
    }
  }

  /// Whether start_whole may stand in for start.
  __device__ static bool is_whole(const Corner& source) {
    return has_aligned_rows(source) && source.rows >= kRows && source.cols >= kCols;
  }

  /// Where this thread's share of the copy begins.
  __device__ static const float* first_pack(const Corner& source) {
    return source.data + pack_row() * source.stride + pack_col();
  }

  /// Starts to copy a whole tile from first_pack, without the cost of checking its edges.
  template <int kPitch>
  __device__ static void start_whole(float (&tile)[kRows][kPitch], const float* from,
                                     int64_t stride) {
    start_packs(tile, from, stride, [](int) { return true; });
  }

 private:
  static constexpr int kPacksInRow = kCols / 4;
  static constexpr int kRowsAtOnce = kThreads / kPacksInRow;
  static_assert(kThreads % kCols == 0 && kRows % kRowsAtOnce == 0);

  __device__ static int pack_row() { return static_cast<int>(threadIdx.x / kPacksInRow); }
  __device__ static int pack_col() { return static_cast<int>(threadIdx.x % kPacksInRow) * 4; }

  __device__ static bool has_aligned_rows(const Corner& source) {
    return pack_aligned(source.data) && source.stride % 4 == 0;
  }

  template <int kPitch, typename Exists>
  __device__ static void start_packs(float (&tile)[kRows][kPitch], const float* from,
                                     int64_t stride, Exists exists) {
    static_assert(kPitch % 4 == 0);
#pragma unroll
    for (int pass = 0; pass < kRows; pass += kRowsAtOnce, from += kRowsAtOnce * stride) {
      float* to = &tile[pass + pack_row()][pack_col()];
      if (exists(pass + pack_row())) {
        __pipeline_memcpy_async(to, from, sizeof(Float4));
      } else {
        store_shared(to, Float4{});
      }
    }
  }
};

/// TileCopy::start, with the tile's height deduced.
template <int kCols, int kThreads = kBlock, int kRows, int kPitch>
__device__ void start_tile_copy(float (&tile)[kRows][kPitch], const Corner& source) {
  TileCopy<kThreads, kRows, kCols>::start(tile, source);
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
