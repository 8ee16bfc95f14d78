#pragma once

#include <cuda_fp8.h>
#include <cuda_runtime_api.h>

#include <cstdint>

/// Quantises finite x [rows, cols] in blocks of 32 columns, of which the last may be short. A
/// block's scale is its greatest magnitude over 448, rounded up to a power of two. There may be 2³¹
/// − 1 blocks.
cudaError_t quantise_mxfp8(const float* x, __nv_fp8_e4m3* codes, __nv_fp8_e8m0* scales,
                           std::int64_t rows, std::int64_t cols, cudaStream_t stream);
