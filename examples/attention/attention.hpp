#pragma once

#include <cuda_fp16.h>
#include <cuda_runtime_api.h>

#include <cstdint>

inline constexpr int kDim = 32;

/// q and out are [queries, kv_heads·group, kDim], k and v [keys, kv_heads, kDim], and lse
/// [queries, kv_heads·group].
struct Problem {
  std::int64_t queries, keys, kv_heads, group;
  float scale;
};

/// Causal attention on tensor cores, in which the last query sees every key. A query that sees none
/// gives zeros, and a log-sum-exp of −∞.
cudaError_t flash_forward(Problem problem, const __half* q, const __half* k, const __half* v,
                          __half* out, float* lse, cudaStream_t stream);

/// `workspace` holds a float for each element of `lse`.
cudaError_t flash_backward(Problem problem, const __half* q, const __half* k, const __half* v,
                           const __half* out, const float* lse, const __half* d_out, __half* d_q,
                           __half* d_k, __half* d_v, void* workspace, cudaStream_t stream);
