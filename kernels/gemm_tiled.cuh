// The register-tiled product kernel.
#pragma once

#include "gemm_job.cuh"
#include "tile_copy.cuh"

namespace warpcheck::kernels {

/// So that a split's depth fits an int.
constexpr int64_t kMaxTileSplitDepth = int64_t{1} << 30;

/// A block computes kRows x kCols sums, and a thread kRowsEach x kColsEach of them. That takes only
/// a fraction of the block, so the block forms slices which share out each kDepth steps of k and
/// add their sums at the end: small tiles then still keep many warps busy.
template <int kTileRows, int kTileCols, int kThreadRows, int kThreadCols, int kStageDepth,
          int kStageCount, int kBlockThreads = kBlock>
struct Tiling {
  static constexpr int kRows = kTileRows;
  static constexpr int kCols = kTileCols;
  static constexpr int kRowsEach = kThreadRows;
  static constexpr int kColsEach = kThreadCols;
  static constexpr int kDepth = kStageDepth;
  static constexpr int kStages = kStageCount;
  static constexpr int kThreads = kBlockThreads;
  static constexpr int kSliceThreads = (kRows / kRowsEach) * (kCols / kColsEach);
  static constexpr int kSlices = kThreads / kSliceThreads;
  static constexpr int kSliceDepth = kDepth / kSlices;

  static int64_t tiles(const Product& p) { return ceil_div(p.m, kRows) * ceil_div(p.n, kCols); }
};

/// kExtent rows of A or columns of B by one stage of k, laid out as in global memory. A thread
/// works on kEach of these lines.
template <typename T, int kExtent, int kEach, bool kDepthIsContiguous>
struct alignas(kPackBytes) Panel {
  static constexpr int kHeight = kDepthIsContiguous ? kExtent : T::kDepth;
  static constexpr int kWidth = kDepthIsContiguous ? T::kDepth : kExtent;
  using Copy = TileCopy<T::kThreads, kHeight, kWidth>;

  // Four floats of padding spread neighbouring lines over the banks.
  float values[kHeight][kWidth + (kDepthIsContiguous ? 4 : 0)];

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

/// One block's work on one tile and one split of k.
template <typename T, Transposed kTransposed>
class TileProduct {
  using PanelA = Panel<T, T::kRows, T::kRowsEach, kTransposed != Transposed::a>;
  using PanelB = Panel<T, T::kCols, T::kColsEach, kTransposed == Transposed::b>;

  struct Stage {
    PanelA a;
    PanelB b;
  };

 public:
  union Shared {
    Stage stages[T::kStages];
    float of_slice[T::kSlices][T::kRows][T::kCols + 8];
  };

  __device__ TileProduct(const Job& job, int64_t split, int64_t row, int64_t col)
      : job_(job), split_(split), row_(row), col_(col) {}

  /// Runs over k with kStages - 1 copies in flight. Past the edges both operands are 0.
  __device__ void accumulate() {
    const Product& p = job_.product;
    const int64_t first = split_ * job_.splits.length;
    const int depth = static_cast<int>(lesser(job_.splits.length, p.k - first));
    __builtin_assume(depth > 0);
    const Corner a = PanelA::corner(p.a, row_, p.m, first, depth);
    const Corner b = PanelB::corner(p.b, col_, p.n, first, depth);
    const bool whole = PanelA::Copy::is_whole(a) && PanelB::Copy::is_whole(b);
    const int whole_until = whole ? depth - T::kDepth : -1;
    const float* next_a = PanelA::Copy::first_pack(a);
    const float* next_b = PanelB::Copy::first_pack(b);
    constexpr int kLead = (T::kStages - 1) * T::kDepth;
    int filling = 0;
#pragma unroll 1
    for (int k = 0; k < depth + kLead; k += T::kDepth) {
      if (k >= kLead) {
        __pipeline_wait_prior(T::kStages - 2);
        __syncthreads();
      }
      Stage& stage = shared_.stages[filling];
      if (k <= whole_until) {
        PanelA::Copy::start_whole(stage.a.values, next_a, p.a.stride);
        PanelB::Copy::start_whole(stage.b.values, next_b, p.b.stride);
        next_a += T::kDepth * PanelA::depth_stride(p.a);
        next_b += T::kDepth * PanelB::depth_stride(p.b);
      } else if (k < depth) {
        PanelA::Copy::start(stage.a.values, PanelA::corner(p.a, row_, p.m, first + k, depth - k));
        PanelB::Copy::start(stage.b.values, PanelB::corner(p.b, col_, p.n, first + k, depth - k));
      }
      __pipeline_commit();
      filling = filling + 1 == T::kStages ? 0 : filling + 1;
      if (k >= kLead) multiply(shared_.stages[filling]);  // The next to fill is the oldest.
    }
    __syncthreads();
  }

  /// Shows every slice's sums to the whole block.
  __device__ void gather() {
#pragma unroll
    for (int i = 0; i < T::kRowsEach; ++i) {
      float* row = shared_.of_slice[slice_][PanelA::line(seat_.row, i)];
#pragma unroll
      for (int j = 0; j < T::kColsEach; ++j) row[PanelB::line(seat_.col, j)] = sums_[i][j];
    }
    __syncthreads();
  }

  /// The finished sums from one element of the tile on, after gather.
  template <int kWidth>
  __device__ Pack<float, kWidth> sums(int row, int col) const {
    auto total = load_pack<kWidth>(&shared_.of_slice[0][row][col]);
#pragma unroll
    for (int slice = 1; slice < T::kSlices; ++slice) {
      total += load_pack<kWidth>(&shared_.of_slice[slice][row][col]);
    }
    return total;
  }

  __device__ void store() {
    gather();
    if (job_.packed) {
      store_rows<4>();
    } else {
      store_rows<1>();
    }
    const int64_t col = col_ + threadIdx.x;
    if (sums_a_column() && col < job_.product.n) {
      *(job_.splits.count == 1 ? job_.product.column_sums + col
                               : job_.partial(split_, job_.product.m, col)) = column_sum_;
    }
  }

 private:
  __device__ bool sums_a_column() const {
    return kTransposed == Transposed::a && job_.product.sums_columns && row_ == 0 &&
           threadIdx.x < T::kCols;
  }

  __device__ void multiply(const Stage& stage) {
#pragma unroll
    for (int k = 0; k < T::kSliceDepth; k += 4) {
      float a[T::kRowsEach][4];
      float b[T::kColsEach][4];
      stage.a.read(seat_.row, slice_ * T::kSliceDepth + k, a);
      stage.b.read(seat_.col, slice_ * T::kSliceDepth + k, b);
#pragma unroll
      for (int d = 0; d < 4; ++d) {
#pragma unroll
        for (int i = 0; i < T::kRowsEach; ++i) {
#pragma unroll
          for (int j = 0; j < T::kColsEach; ++j) sums_[i][j] = fmaf(a[i][d], b[j][d], sums_[i][j]);
        }
      }
    }
    if (sums_a_column()) {
#pragma unroll 16
      for (const auto& row : stage.b.values) column_sum_ += row[threadIdx.x];
    }
  }

  template <int kWidth>
  __device__ void store_rows() const {
    const int rows = static_cast<int>(lesser(job_.product.m - row_, T::kRows));
    const int col = static_cast<int>(threadIdx.x * kWidth % T::kCols);
    if (col_ + col >= job_.product.n) return;
#pragma unroll 1
    for (int first = 0; first < T::kRows; first += T::kThreads * kWidth / T::kCols) {
      const int row = first + static_cast<int>(threadIdx.x * kWidth / T::kCols);
      if (row >= rows) break;
      store_split<kWidth, steps_with(kTransposed)>(job_, split_, row_ + row, col_ + col,
                                                   sums<kWidth>(row, col));
    }
  }

  const Job& job_;
  int64_t split_;
  int64_t row_;
  int64_t col_;
  Shared& shared_ = dynamic_shared<Shared>();
  int slice_ = static_cast<int>(threadIdx.x / T::kSliceThreads);
  Seat<T::kCols / T::kColsEach> seat_{threadIdx.x % T::kSliceThreads};
  float sums_[T::kRowsEach][T::kColsEach] = {};
  float column_sum_ = 0.0f;
};

/// C = epilogue(A B), or its partial sums where k is split.
///
/// Layout:    any strides and alignment; operands come in 16-byte copies where they allow them.
/// Launch:    a block of T::kThreads for each tile, a layer for each split and a plane for each
///            job; TileProduct::Shared as dynamic shared memory. Only Transposed::a takes several
///            jobs.
/// Threads:   all of a block that has a tile reach every barrier.
/// Numerics:  float32 FMAs in an order that the shape fixes.
template <typename T, Transposed kTransposed>
__global__ void __launch_bounds__(T::kThreads, 2) multiply_tiles(const Jobs jobs) {
  constexpr bool kSeveral = kTransposed == Transposed::a;
  const Job& job = jobs.job[kSeveral ? blockIdx.z : 0];
  const auto [col_tile, row_tile] = job.row_tiles.divide(blockIdx.x);
  if (kSeveral && (blockIdx.y >= job.splits.count || col_tile * T::kCols >= job.product.n)) return;
  TileProduct<T, kTransposed> product(job, blockIdx.y, row_tile * T::kRows, col_tile * T::kCols);
  product.accumulate();
  product.store();
}

}  // namespace warpcheck::kernels
