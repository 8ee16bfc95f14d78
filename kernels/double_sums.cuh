// Sums of float32 products on the float64 tensor cores. Where those match the float32 lanes' rate,
// they reach more of it, since one instruction does the work of eight or sixteen. Products are
// exact and a warp's sum is rounded to float32 once, so every float32 bound holds.
#pragma once

#include "pack.cuh"

namespace warpcheck::kernels {

/// One warp's sums for 32 rows by 8 * kColsEach columns. The whole warp calls each function.
///
/// The lanes form 8 seats of 4. A seat supplies 4 rows and kColsEach columns, and its lanes take
/// turns along the depth. A lane receives its own seat's rows in the columns of two seats.
template <int kColsEach>
class DoubleSums {
 public:
  static constexpr int kSeats = 8;
  static constexpr int kTurns = kWarp / kSeats;
  static constexpr int kDepth = 4 * kTurns;  ///< Of a pack from each turn.
  static constexpr int kResults = 2 * kColsEach;

  __device__ static int seat() { return lane_id() / kTurns; }
  __device__ static int turn() { return lane_id() % kTurns; }

  /// Result `at` of this lane is in column at / 2 of this seat.
  __device__ static int result_seat(int at) { return 2 * turn() + at % 2; }

  /// The column of that result, if column j of a seat is j * kSeats + seat.
  __device__ static int result_column(int at) { return at / 2 * kSeats + result_seat(at); }

  /// Adds one term from each turn.
  __device__ void add(const Float4& rows, const double (&cols)[kColsEach]) {
#pragma unroll
    for (int j = 0; j < kColsEach; ++j) {
      multiply_add(sums_[j][0], sums_[j][1], rows[0], rows[1], cols[j]);
      multiply_add(sums_[j][2], sums_[j][3], rows[2], rows[3], cols[j]);
    }
  }

  /// Adds four terms from each turn: rows(d) has term d of each row, and cols[j] those of a column.
  template <typename Rows, typename T>
  __device__ void add_pack(Rows rows, const Pack<T, 4> (&cols)[kColsEach]) {
#pragma unroll
    for (int d = 0; d < 4; ++d) {
      double terms[kColsEach];
#pragma unroll
      for (int j = 0; j < kColsEach; ++j) terms[j] = cols[j][d];
      add(rows(d), terms);
    }
  }

  __device__ Float4 result(int at) const {
    Float4 rounded;
#pragma unroll
    for (int i = 0; i < 4; ++i) rounded[i] = static_cast<float>(sums_[at / 2][i][at % 2]);
    return rounded;
  }

 private:
  /// Both forms give the same bits, but Hopper runs the older one at half its rate.
  __device__ static void multiply_add(double (&upper)[2], double (&lower)[2], double upper_row,
                                      double lower_row, double col) {
    asm volatile(
#if __CUDA_ARCH__ >= 900
        "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
        "{%0, %1, %2, %3};"
#else
        "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%4}, {%6}, {%0, %1};\n\t"
        "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%2, %3}, {%5}, {%6}, {%2, %3};"
#endif
        : "+d"(upper[0]), "+d"(upper[1]), "+d"(lower[0]), "+d"(lower[1])
        : "d"(upper_row), "d"(lower_row), "d"(col));
  }

  double sums_[kColsEach][4][2] = {};
};

/// Element d of each pack.
__device__ inline Float4 across(const Float4 (&packs)[4], int d) {
  return {packs[0][d], packs[1][d], packs[2][d], packs[3][d]};
}

/// Doubles after each row of a tile in shared memory, so that two seats read without conflicts.
constexpr int kDoublesOfPadding = 2;

/// `source` is 16-byte aligned.
__device__ inline Pack<double, 4> load_doubles(const double* source) {
  const auto low = load_pack<2>(source);
  const auto high = load_pack<2>(source + 2);
  return {low[0], low[1], high[0], high[1]};
}

/// `target` is in shared memory and 16-byte aligned.
__device__ inline void store_widened(double* target, const Float4& values) {
  auto* pairs = reinterpret_cast<Pack<double, 2>*>(target);
  pairs[0] = {values[0], values[1]};
  pairs[1] = {values[2], values[3]};
}

}  // namespace warpcheck::kernels
