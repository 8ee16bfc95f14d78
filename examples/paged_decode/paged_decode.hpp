#pragma once

#include <cuda_bf16.h>
#include <cuda_runtime_api.h>

#include <cstdint>

inline constexpr int kPage = 16, kDim = 32;

/// One new token of each sequence attends to its cached ones. q and out are [seqs, heads, kDim],
/// and k and v [pages, kPage, heads, kDim]. Row s of `table`, which has `slots` entries, lists the
/// pages that hold the `lengths[s]` tokens of sequence s. A sequence with none gives zeros.
cudaError_t paged_decode(const float* q, const __nv_bfloat16* k, const __nv_bfloat16* v,
                         const int* table, const int* lengths, float* out, std::int64_t seqs,
                         std::int64_t heads, std::int64_t slots, float scale, cudaStream_t stream);
