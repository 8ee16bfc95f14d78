#pragma once

#include <cuda_bf16.h>
#include <cuda_runtime_api.h>

/// c[m,n] = a[m,k]·b[n,k]ᵀ on Hopper's tensor cores, with float32 sums. All three matrices are
/// dense and row-major. a and b are aligned to 16 bytes, and k is a multiple of 8.
cudaError_t hopper_gemm(const __nv_bfloat16* a, const __nv_bfloat16* b, float* c, int m, int n,
                        int k, cudaStream_t stream);
