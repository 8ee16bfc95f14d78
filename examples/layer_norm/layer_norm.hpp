#pragma once

#include <cuda_fp16.h>
#include <cuda_runtime_api.h>

#include <cstdint>

/// The rows of x and d_x lie `x_stride` elements apart, and those of y and d_y `y_stride` apart.
struct Layout {
  std::int64_t rows, cols, x_stride, y_stride;
};

/// y = (x − mean)·rstd·gamma + beta over each row, in float32 arithmetic. `beta` may be null.
cudaError_t layer_norm_forward(const __half* x, const __half* gamma, const __half* beta, __half* y,
                               float* mean, float* rstd, Layout layout, float epsilon,
                               cudaStream_t stream);

/// The gradients, from the `mean` and `rstd` that the forward pass saved.
cudaError_t layer_norm_backward(const __half* d_y, const __half* x, const __half* gamma,
                                const float* mean, const float* rstd, __half* d_x, __half* d_gamma,
                                __half* d_beta, Layout layout, cudaStream_t stream);
