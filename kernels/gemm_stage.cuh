// One stage of a tiled product: its operands in shared memory, and the two ways to multiply them.
#pragma once

#include "double_sums.cuh"
#include "gemm.cuh"
#include "tile_copy.cuh"

namespace warpcheck::kernels {

/// kExtent rows of A or columns of B by one stage of k, laid out as in global memory. A thread
/// works on kEach of these lines.
template <typename T, int kExtent, int kEach, bool kDepthIsContiguous>
struct alignas(kPackBytes) Panel {
  static constexpr int kHeight = kDepthIsContiguous ? kExtent : T::kDepth;
  static constexpr int kWidth = kDepthIsContiguous ? T::kDepth : kExtent;
  using Copy = TileCopy<T::kThreads, kHeight, kWidth>;

  // Four floats of padding spread neighbouring lines over the banks.
  float values[kHeight][kWidth + (kDepthIsContiguous ? 4 : T::Sums::kPadding)];

  /// The i-th line of the thread in `seat`, chosen so that a warp reads without conflicts.
  __device__ static int line(int seat, int i) {
    constexpr int kSeats = kExtent / kEach;
    return kDepthIsContiguous ? i * kSeats + seat : (i / 4 * kSeats + seat) * 4 + i % 4;
  }

  /// How far apart two neighbouring values of k lie.
  __device__ static int64_t depth_stride(const Rows<const float>& matrix) {
    return kDepthIsContiguous ? 1 : matrix.stride;
  }

  /// The matrix from line `first` of `extent` on, `depth` deep from k.
  __device__ static Corner corner(const Rows<const float>& matrix, int64_t first, int64_t extent,
                                  int64_t k, int depth) {
    if (kDepthIsContiguous) {
      return {matrix.data + first * matrix.stride + k, matrix.stride, extent - first, depth};
    }
    return {matrix.data + k * matrix.stride + first, matrix.stride, depth, extent - first};
  }

  /// fragment[i][d] = the element of line(seat, i) at depth k + d.
  __device__ void read(int seat, int k, float (&fragment)[kEach][4]) const {
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const Float4 pack = kDepthIsContiguous
                              ? load_pack<4>(&values[line(seat, i)][k])
                              : load_pack<4>(&values[k + i % 4][line(seat, i / 4 * 4)]);
#pragma unroll
      for (int e = 0; e < 4; ++e) {
        (kDepthIsContiguous ? fragment[i][e] : fragment[i / 4 * 4 + e][i % 4]) = pack[e];
      }
    }
  }
};

/// A thread's kRowsEach x kColsEach sums of a tile, by float32 FMAs.
template <int kTileCols, int kThreadRows, int kThreadCols>
class LaneProduct {
 public:
  static constexpr int kRowsEach = kThreadRows;
  static constexpr int kColsEach = kThreadCols;
  static constexpr int kSumsEach = kRowsEach * kColsEach;
  static constexpr int kDepth = 4;
  static constexpr int kPadding = 0;

  __device__ explicit LaneProduct(unsigned thread) : seat_(thread) {}

  /// Adds kDepth terms from k on.
  template <typename PanelA, typename PanelB>
  __device__ void add(const PanelA& panel_a, const PanelB& panel_b, int k) {
    float a[kRowsEach][4];
    float b[kColsEach][4];
    panel_a.read(seat_.row, k, a);
    panel_b.read(seat_.col, k, b);
#pragma unroll
    for (int d = 0; d < 4; ++d) {
#pragma unroll
      for (int i = 0; i < kRowsEach; ++i) {
#pragma unroll
        for (int j = 0; j < kColsEach; ++j) sums_[i][j] = fmaf(a[i][d], b[j][d], sums_[i][j]);
      }
    }
  }

  template <typename PanelA, typename PanelB, int kPitch>
  __device__ void store(float (*tile)[kPitch]) const {
#pragma unroll
    for (int i = 0; i < kRowsEach; ++i) {
      float* row = tile[PanelA::line(seat_.row, i)];
#pragma unroll
      for (int j = 0; j < kColsEach; ++j) row[PanelB::line(seat_.col, j)] = sums_[i][j];
    }
  }

 private:
  Seat<kTileCols / kColsEach> seat_;
  float sums_[kRowsEach][kColsEach] = {};
};

/// LaneProduct for Transposed::a on the float64 tensor cores, with 32 x 32 sums for each warp.
template <int kTileCols>
class TensorProduct {
  using Sums = DoubleSums<4>;

 public:
  static constexpr int kRowsEach = 4;
  static constexpr int kColsEach = 4;
  static constexpr int kSumsEach = kWarp;
  static constexpr int kDepth = Sums::kTurns;
  static constexpr int kPadding = 8;  // Spreads the turns over the banks.

  __device__ explicit TensorProduct(unsigned thread)
      : row_(static_cast<int>(thread / kTileCols) * kWarp + Sums::seat() * 4),
        first_col_(static_cast<int>(thread % kTileCols / kWarp) * kWarp) {}

  template <typename PanelA, typename PanelB>
  __device__ void add(const PanelA& panel_a, const PanelB& panel_b, int k) {
    const Float4 b = load_pack<4>(&panel_b.values[k + Sums::turn()][first_col_ + Sums::seat() * 4]);
    sums_.add(load_pack<4>(&panel_a.values[k + Sums::turn()][row_]), {b[0], b[1], b[2], b[3]});
  }

  template <typename PanelA, typename PanelB, int kPitch>
  __device__ void store(float (*tile)[kPitch]) const {
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      Float4 columns[kColsEach];
#pragma unroll
      for (int j = 0; j < kColsEach; ++j) columns[j] = sums_.result(2 * j + side);
#pragma unroll
      for (int i = 0; i < kRowsEach; ++i)
        store_shared(&tile[row_ + i][first_col_ + Sums::result_seat(side) * 4], across(columns, i));
    }
  }

 private:
  int row_;
  int first_col_;
  Sums sums_;
};

}  // namespace warpcheck::kernels
