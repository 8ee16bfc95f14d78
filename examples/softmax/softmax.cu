#include <algorithm>
#include <cmath>

#include "softmax.hpp"

namespace {

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xffffffff;

/// Every lane of one warp calls this with the same row.
__device__ void softmax_row(const float* x, const bool* keep, float* y, std::int64_t cols) {
  const auto logit = [&](std::int64_t col) { return keep[col] ? x[col] : -INFINITY; };

  float peak = -INFINITY;
  for (std::int64_t col = threadIdx.x; col < cols; col += kWarp) peak = fmaxf(peak, logit(col));
  for (int gap = kWarp / 2; gap > 0; gap /= 2)
    peak = fmaxf(peak, __shfl_xor_sync(kAllLanes, peak, gap));

  float sum = 0;
  for (std::int64_t col = threadIdx.x; col < cols; col += kWarp) sum += expf(logit(col) - peak);
  for (int gap = kWarp / 2; gap > 0; gap /= 2) sum += __shfl_xor_sync(kAllLanes, sum, gap);

  for (std::int64_t col = threadIdx.x; col < cols; col += kWarp)
    y[col] = expf(logit(col) - peak) / sum;
}

__global__ void softmax_rows(const float* x, const bool* keep, float* y, std::int64_t rows,
                             std::int64_t cols) {
  for (std::int64_t row = blockIdx.x; row < rows; row += gridDim.x)
    softmax_row(x + row * cols, keep + row * cols, y + row * cols, cols);
}

}  // namespace

cudaError_t masked_softmax(const float* x, const bool* keep, float* y, std::int64_t rows,
                           std::int64_t cols, cudaStream_t stream) {
  if (rows == 0 || cols == 0) return cudaSuccess;
  const auto blocks = static_cast<unsigned>(std::min<std::int64_t>(rows, 1 << 16));
  softmax_rows<<<blocks, kWarp, 0, stream>>>(x, keep, y, rows, cols);
  return cudaGetLastError();
}
