#include "paged_decode.hpp"

namespace {

/// One warp for each head of each sequence, and a lane for each of its elements.
__global__ void decode(const float* q, const __nv_bfloat16* k, const __nv_bfloat16* v,
                       const int* table, const int* lengths, float* out, unsigned heads,
                       std::int64_t slots, float scale) {
  const std::int64_t seq = blockIdx.x / heads, head = blockIdx.x % heads;
  const std::int64_t own = std::int64_t{blockIdx.x} * kDim + threadIdx.x;
  float peak = -INFINITY, total = 0, sum = 0;
#pragma unroll 1
  for (int token = 0; token < lengths[seq]; ++token) {
    const std::int64_t page = table[seq * slots + token / kPage];
    const std::int64_t at = ((page * kPage + token % kPage) * heads + head) * kDim + threadIdx.x;
    float logit = q[own] * float(k[at]);
    for (int lanes = 1; lanes < kDim; lanes *= 2) logit += __shfl_xor_sync(~0U, logit, lanes);
    logit *= scale;
    const float raised = fmaxf(peak, logit);
    const float rescale = __expf(peak - raised), weight = __expf(logit - raised);
    total = total * rescale + weight;
    sum = sum * rescale + weight * float(v[at]);
    peak = raised;
  }
  out[own] = total == 0 ? 0 : sum / total;
}

}  // namespace

cudaError_t paged_decode(const float* q, const __nv_bfloat16* k, const __nv_bfloat16* v,
                         const int* table, const int* lengths, float* out, std::int64_t seqs,
                         std::int64_t heads, std::int64_t slots, float scale, cudaStream_t stream) {
  if (seqs * heads != 0)
    decode<<<seqs * heads, kDim, 0, stream>>>(q, k, v, table, lengths, out, heads, slots, scale);
  return cudaGetLastError();
}
