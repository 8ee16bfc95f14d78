// The register-tiled product kernel.
#pragma once

#include "gemm_job.cuh"
#include "gemm_stage.cuh"

namespace warpcheck::kernels {

/// So that a split's depth fits an int.
constexpr int64_t kMaxTileSplitDepth = int64_t{1} << 30;

/// A block computes kRows x kCols sums. That takes only a fraction of its threads, so it forms
/// slices which share out each kDepth steps of k and add their sums at the end: small tiles then
/// still keep many warps busy.
template <int kTileRows, int kTileCols, typename ThreadProduct, int kStageDepth, int kStageCount,
          int kBlockThreads = kBlock>
struct Tiling {
  using Sums = ThreadProduct;
  static constexpr int kRows = kTileRows;
  static constexpr int kCols = kTileCols;
  static constexpr int kDepth = kStageDepth;
  static constexpr int kStages = kStageCount;
  static constexpr int kThreads = kBlockThreads;
  static constexpr int kSliceThreads = kRows * kCols / Sums::kSumsEach;
  static constexpr int kSlices = kThreads / kSliceThreads;
  static constexpr int kSliceDepth = kDepth / kSlices;
  static_assert(kSliceDepth % Sums::kDepth == 0);

  static int64_t tiles(const Product& p) { return ceil_div(p.m, kRows) * ceil_div(p.n, kCols); }
};

/// One block's work on one tile and one split of k.
template <typename T, Transposed kTransposed>
class TileProduct {
  using PanelA = Panel<T, T::kRows, T::Sums::kRowsEach, kTransposed != Transposed::a>;
  using PanelB = Panel<T, T::kCols, T::Sums::kColsEach, kTransposed == Transposed::b>;

  struct Stage {
    PanelA a;
    PanelB b;
  };

 public:
  union Shared {
    Stage stages[T::kStages];
    struct {
      float of_slice[T::kSlices][T::kRows][T::kCols + 8];
      float column_parts[T::kThreads];
    } sums;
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
    sums_.template store<PanelA, PanelB>(shared_.sums.of_slice[slice_]);
    __syncthreads();
  }

  /// The finished sums from one element of the tile on, after gather.
  template <int kWidth>
  __device__ Pack<float, kWidth> sums(int row, int col) const {
    return sum_of_slices<kWidth>(shared_.sums.of_slice, row, col);
  }

  __device__ void store() {
    if (sums_columns()) shared_.sums.column_parts[threadIdx.x] = column_sum_;
    gather();
    if (job_.packed) {
      store_rows<4>();
    } else {
      store_rows<1>();
    }
    const int64_t col = col_ + threadIdx.x;
    if (sums_columns() && threadIdx.x < T::kCols && col < job_.product.n) {
#pragma unroll
      for (int part = 1; part < kColumnParts; ++part)
        column_sum_ += shared_.sums.column_parts[part * T::kCols + threadIdx.x];
      *(job_.splits.count == 1 ? job_.product.column_sums + col
                               : job_.partial(split_, job_.product.m, col)) = column_sum_;
    }
  }

 private:
  static constexpr int kColumnParts = T::kThreads / T::kCols;  // Threads that share a column sum.

  __device__ bool sums_columns() const {
    return kTransposed == Transposed::a && job_.product.sums_columns && row_ == 0;
  }

  __device__ void multiply(const Stage& stage) {
#pragma unroll
    for (int k = 0; k < T::kSliceDepth; k += T::Sums::kDepth)
      sums_.add(stage.a, stage.b, slice_ * T::kSliceDepth + k);
    if (sums_columns()) {
#pragma unroll
      for (int k = 0; k < T::kDepth; k += kColumnParts)
        column_sum_ += stage.b.values[k + threadIdx.x / T::kCols][threadIdx.x % T::kCols];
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
  typename T::Sums sums_{threadIdx.x % T::kSliceThreads};
  float column_sum_ = 0.0f;
};

/// C = epilogue(A B), or its partial sums where k is split.
///
/// Layout:    any strides and alignment; operands come in 16-byte copies where they allow them.
/// Launch:    a block of T::kThreads for each tile, a layer for each split and a plane for each
///            job; TileProduct::Shared as dynamic shared memory. Only Transposed::a takes several
///            jobs.
/// Threads:   all of a block that has a tile reach every barrier.
/// Numerics:  those of T::Sums, in an order that the shape fixes.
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
