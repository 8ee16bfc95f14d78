#pragma once

#include <cuda_fp16.h>
#include <cuda_runtime_api.h>

#include <cstdint>

/// 32 weights, each (code − 8)·scale, in the layout of ggml's Q4_0: byte j holds code j in its low
/// bits and code j + 16 in its high ones.
struct Q4Block {
  __half scale;
  std::uint8_t codes[16];
};

/// y[rows] = weights[rows, 32·blocks]·x
cudaError_t q4_matvec(const Q4Block* weights, const float* x, float* y, std::int64_t rows,
                      std::int64_t blocks, cudaStream_t stream);
