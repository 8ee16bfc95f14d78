#include <algorithm>

#include "layer_norm.hpp"

namespace {

constexpr int kWarp = 32;

/// The mean of `term(col)` over a row. A whole warp calls this, and every lane gets the result.
template <typename Term>
__device__ float row_mean(std::int64_t cols, Term term) {
  float sum = 0;
  for (std::int64_t col = threadIdx.x; col < cols; col += kWarp) sum += term(col);
  for (int gap = kWarp / 2; gap > 0; gap /= 2) sum += __shfl_xor_sync(0xffffffff, sum, gap);
  return sum / static_cast<float>(cols);
}

/// One warp for each row.
__global__ void normalise(const __half* x, const __half* gamma, const __half* beta, __half* y,
                          float* mean, float* rstd, Layout layout, float epsilon) {
  for (std::int64_t row = blockIdx.x; row < layout.rows; row += gridDim.x) {
    const auto input = [&](std::int64_t col) -> float { return x[row * layout.x_stride + col]; };
    const float centre = row_mean(layout.cols, input);
    const float variance = row_mean(layout.cols, [&](std::int64_t col) {
      return (input(col) - centre) * (input(col) - centre);
    });
    const float scale = rsqrtf(variance + epsilon);
    for (std::int64_t col = threadIdx.x; col < layout.cols; col += kWarp) {
      const float shift = beta == nullptr ? 0 : __half2float(beta[col]);
      y[row * layout.y_stride + col] =
          (input(col) - centre) * scale * __half2float(gamma[col]) + shift;
    }
    if (threadIdx.x == 0) {
      mean[row] = centre;
      rstd[row] = scale;
    }
  }
}

/// What both backward kernels read.
struct Saved {
  const __half *d_y, *x;
  const float *mean, *rstd;
  Layout layout;

  __device__ float upstream(std::int64_t row, std::int64_t col) const {
    return d_y[row * layout.y_stride + col];
  }
  __device__ float normalised(std::int64_t row, std::int64_t col) const {
    return (__half2float(x[row * layout.x_stride + col]) - mean[row]) * rstd[row];
  }
};

/// One warp for each row.
__global__ void input_gradient(Saved saved, const __half* gamma, __half* d_x) {
  const Layout& layout = saved.layout;
  for (std::int64_t row = blockIdx.x; row < layout.rows; row += gridDim.x) {
    const auto scaled = [&](std::int64_t col) {
      return saved.upstream(row, col) * __half2float(gamma[col]);
    };
    const float offset = row_mean(layout.cols, scaled);
    const float slope = row_mean(
        layout.cols, [&](std::int64_t col) { return scaled(col) * saved.normalised(row, col); });
    for (std::int64_t col = threadIdx.x; col < layout.cols; col += kWarp) {
      d_x[row * layout.x_stride + col] =
          (scaled(col) - offset - saved.normalised(row, col) * slope) * saved.rstd[row];
    }
  }
}

/// One thread for each column, so the sums have a fixed order.
__global__ void parameter_gradients(Saved saved, __half* d_gamma, __half* d_beta) {
  const std::int64_t col = std::int64_t{blockIdx.x} * kWarp + threadIdx.x;
  if (col >= saved.layout.cols) return;
  float gamma_sum = 0, beta_sum = 0;
  for (std::int64_t row = 0; row < saved.layout.rows; ++row) {
    gamma_sum += saved.upstream(row, col) * saved.normalised(row, col);
    beta_sum += saved.upstream(row, col);
  }
  d_gamma[col] = gamma_sum;
  d_beta[col] = beta_sum;
}

unsigned blocks_for(std::int64_t rows) { return std::clamp<std::int64_t>(rows, 1, 1 << 16); }

}  // namespace

cudaError_t layer_norm_forward(const __half* x, const __half* gamma, const __half* beta, __half* y,
                               float* mean, float* rstd, Layout layout, float epsilon,
                               cudaStream_t stream) {
  normalise<<<blocks_for(layout.rows), kWarp, 0, stream>>>(x, gamma, beta, y, mean, rstd, layout,
                                                           epsilon);
  return cudaGetLastError();
}

cudaError_t layer_norm_backward(const __half* d_y, const __half* x, const __half* gamma,
                                const float* mean, const float* rstd, __half* d_x, __half* d_gamma,
                                __half* d_beta, Layout layout, cudaStream_t stream) {
  const Saved saved{d_y, x, mean, rstd, layout};
  const auto column_blocks = static_cast<unsigned>((layout.cols + kWarp - 1) / kWarp);
  input_gradient<<<blocks_for(layout.rows), kWarp, 0, stream>>>(saved, gamma, d_x);
  parameter_gradients<<<column_blocks, kWarp, 0, stream>>>(saved, d_gamma, d_beta);
  return cudaGetLastError();
}
