// One small tile of a product, with no operand in shared memory.
#pragma once

#include "double_sums.cuh"
#include "gemm_job.cuh"
#include "tile_copy.cuh"

namespace warpcheck::kernels {

/// TileProduct for Transposed::b and 32 rows of a C that has at most 32 columns, on the float64
/// tensor cores. The warps share out k, so each operand is read once, straight into registers.
/// Past the edges of C the last row or column is repeated.
class DirectProduct {
  using Sums = DoubleSums<4>;
  static constexpr int kWarps = kBlock / kWarp;

 public:
  using Shared = float[kWarps][kWarp][kWarp + 4];

  static bool suits(const Product& p) {
    return p.k % Sums::kDepth == 0 && pack_aligned(p.a.data, p.b.data);
  }

  /// A and B are dense.
  __device__ DirectProduct(const Job& job, int64_t /*split*/, int64_t row, int64_t /*col*/)
      : p_(job.product), row_(row) {}

  __device__ void accumulate() {
    const int depth = static_cast<int>(p_.k);
    const int last_row = static_cast<int>(lesser(p_.m - row_, kWarp)) - 1;
    const int last_col = static_cast<int>(p_.n) - 1;
    const float* a = p_.a.data + row_ * depth + 4 * Sums::turn();
    const float* b = p_.b.data + 4 * Sums::turn();
#pragma unroll 1
    for (int first = warp_id() * kPacks * Sums::kDepth; first < depth;
         first += kWarps * kPacks * Sums::kDepth) {
      Float4 rows[kPacks][4];
      Float4 cols[kPacks][4];
#pragma unroll
      for (int pack = 0; pack < kPacks; ++pack) {
        const int k = min(first + pack * Sums::kDepth, depth - Sums::kDepth);
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const int row = min(i * Sums::kSeats + Sums::seat(), last_row);
          rows[pack][i] = load_pack<4>(a + (row * depth + k));
          cols[pack][i] = load_pack<4>(b + (min(Sums::seat() * 4 + i, last_col) * depth + k));
        }
      }
#pragma unroll
      for (int pack = 0; pack < kPacks; ++pack) {
        if (first + pack * Sums::kDepth < depth)
          sums_.add_pack([&](int d) { return across(cols[pack], d); }, rows[pack]);
      }
    }
  }

  __device__ void gather() {
#pragma unroll
    for (int at = 0; at < Sums::kResults; ++at) {
      store_shared(&of_warp_[warp_id()][Sums::result_column(at)][Sums::seat() * 4],
                   sums_.result(at));
    }
    __syncthreads();
  }

  template <int kWidth>
  __device__ Pack<float, kWidth> sums(int row, int col) const {
    return sum_of_slices<kWidth>(of_warp_, row, col);
  }

 private:
  static constexpr int kPacks = 2;  // Whose loads are in flight together.

  const Product& p_;
  int64_t row_;
  Shared& of_warp_ = dynamic_shared<Shared>();
  Sums sums_;
};

}  // namespace warpcheck::kernels
