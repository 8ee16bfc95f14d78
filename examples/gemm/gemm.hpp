#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

/// c[m,n] = a[m,k]·b[k,n] on tensor cores: operands are rounded to fp16, and sums are float32. All
/// three matrices are dense and row-major.
cudaError_t gemm_f16(const float* a, const float* b, float* c, std::int64_t m, std::int64_t n,
                     std::int64_t k, cudaStream_t stream);
