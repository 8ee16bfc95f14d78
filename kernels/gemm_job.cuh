// A product as its kernels see it, and the way from a sum to its place in memory.
#pragma once

#include "activations.cuh"
#include "gemm.cuh"
#include "pack.cuh"

namespace warpcheck::kernels {

struct Job {
  Product product;
  Chunks splits;    ///< Of k.
  float* partials;  ///< [splits.count, partial_rows(), n], if k is split.
  Divisor cols;
  Divisor row_tiles;
  bool packed;  ///< Whether the outputs and the epilogue's tensors take 16-byte accesses.

  /// The column sums travel as one more row.
  __host__ __device__ int64_t partial_rows() const {
    return product.m + (product.sums_columns ? 1 : 0);
  }

  __device__ float* partial(int64_t split, int64_t row, int64_t col) const {
    return partials + (split * partial_rows() + row) * product.n + col;
  }
};

struct Jobs {
  Job job[kMaxProducts];
  int count;
};

/// The finished sums from one element of a tile on, where each slice of a block has a part of k.
template <int kWidth, int kSlices, int kRows, int kPitch>
__device__ Pack<float, kWidth> sum_of_slices(const float (&of_slice)[kSlices][kRows][kPitch],
                                             int row, int col) {
  auto total = load_pack<kWidth>(&of_slice[0][row][col]);
#pragma unroll
  for (int slice = 1; slice < kSlices; ++slice)
    total += load_pack<kWidth>(&of_slice[slice][row][col]);
  return total;
}

/// The steps of the epilogue that a kernel is compiled with.
enum Steps : unsigned { kActivation = 1, kResidual = 2, kRowMask = 4, kEveryStep = 7 };

__host__ __device__ constexpr unsigned steps_with(Transposed transposed) {
  if (transposed == Transposed::a) return 0;
  return kActivation | (transposed == Transposed::b ? kResidual : kRowMask);
}

/// Applies the epilogue to finished sums and stores them at C[row, col...].
template <int kWidth, unsigned kSteps = kEveryStep>
__device__ void store_result(const Product& p, int64_t row, int64_t col, Pack<float, kWidth> sums) {
  const Epilogue& then = p.epilogue;
  if ((kSteps & kActivation) != 0 && then.bias != nullptr)
    sums += load_pack<kWidth>(then.bias + col);
  if ((kSteps & kResidual) != 0 && then.residual != nullptr) {
    sums +=
        load_pack<kWidth>(then.residual + then.rows_per_residual.divide(row).quotient * p.n + col);
  }
  if ((kSteps & kActivation) != 0 && then.apply_elu) {
#pragma unroll
    for (int e = 0; e < kWidth; ++e) sums[e] = elu(sums[e]);
  }
  if ((kSteps & kActivation) != 0 && then.elu_output != nullptr) {
    const auto outputs = load_pack<kWidth>(then.elu_output + row * p.n + col);
#pragma unroll
    for (int e = 0; e < kWidth; ++e) sums[e] *= elu_slope(outputs[e]);
  }
  if ((kSteps & kRowMask) != 0 && then.row_kept != nullptr && !then.row_kept[row]) sums = {};
  store_pack(p.c.data + row * p.c.stride + col, sums);
}

/// Stores the sums over one split of k: as the result, if it is the only one.
template <int kWidth, unsigned kSteps = kEveryStep>
__device__ void store_split(const Job& job, int64_t split, int64_t row, int64_t col,
                            const Pack<float, kWidth>& sums) {
  if (job.splits.count == 1) return store_result<kWidth, kSteps>(job.product, row, col, sums);
  store_pack(job.partial(split, row, col), sums);
}

}  // namespace warpcheck::kernels
