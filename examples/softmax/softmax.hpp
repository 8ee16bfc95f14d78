#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

/// The softmax of each row of x, over the columns where `keep` is true. The others get 0, and a row
/// that keeps nothing gets NaN. All three arrays are dense and row-major.
cudaError_t masked_softmax(const float* x, const bool* keep, float* y, std::int64_t rows,
                           std::int64_t cols, cudaStream_t stream);
