#include "tiles.cuh"

namespace {

struct Saved {
  const __half *q, *k, *v, *d_out;
  const float *lse, *means;
};

/// The mean of each row's weight gradients, which is d_out·out. One warp for each.
__global__ void find_means(const __half* out, const __half* d_out, float* means) {
  static_assert(kDim == 32);
  const std::int64_t at = std::int64_t{blockIdx.x} * kDim + threadIdx.x;
  float sum = float(out[at]) * float(d_out[at]);
  for (int lanes = 1; lanes < 32; lanes *= 2) sum += __shfl_xor_sync(~0U, sum, lanes);
  if (threadIdx.x == 0) means[blockIdx.x] = sum;
}

/// 16 queries of one head against 16 keys, with a query in each row or else in each column.
struct Pairs {
  Inputs queries, upstream, keys, values;
  Tile weights, d_logits;

  __device__ Pairs(const Problem& problem, const Saved& saved, std::int64_t head, std::int64_t top,
                   std::int64_t left, bool transposed)
      : queries(saved.q, problem.queries, problem.kv_heads * problem.group, head, top),
        upstream(saved.d_out, problem.queries, problem.kv_heads * problem.group, head, top),
        keys(saved.k, problem.keys, problem.kv_heads, head / problem.group, left),
        values(saved.v, problem.keys, problem.kv_heads, head / problem.group, left) {
    const Tile logits = transposed ? products(keys, queries) : products(queries, keys);
    const Tile d_weights = transposed ? products(values, upstream) : products(upstream, values);
    for (int e = 0; e < kPerLane; ++e) {
      const std::int64_t query = top + (transposed ? col_of(e) : row_of(e));
      if (!sees(problem, query, left + (transposed ? row_of(e) : col_of(e)))) continue;
      const std::int64_t row = query * problem.kv_heads * problem.group + head;
      weights.values[e] = __expf(logits.values[e] * problem.scale - saved.lse[row]);
      d_logits.values[e] =
          weights.values[e] * (d_weights.values[e] - saved.means[row]) * problem.scale;
    }
  }
};

/// One warp for each 16 queries of each head.
__global__ void query_gradients(Problem problem, Saved saved, __half* d_q) {
  const std::int64_t heads = problem.kv_heads * problem.group, head = blockIdx.x % heads;
  const std::int64_t top = blockIdx.x / heads * kTile;
  Tile sums[kSteps];
  for (std::int64_t left = 0; left < problem.keys; left += kTile) {
    const Pairs pairs(problem, saved, head, top, left, false);
    add_weighted(sums, pairs.d_logits, pairs.keys);
  }
  Tokens<__half>(d_q, problem.queries, heads, head, top).store(sums);
}

/// One warp for each 16 keys of each of their heads.
__global__ void key_gradients(Problem problem, Saved saved, __half* d_k, __half* d_v) {
  const std::int64_t shared = blockIdx.x % problem.kv_heads;
  const std::int64_t left = blockIdx.x / problem.kv_heads * kTile;
  Tile key_sums[kSteps], value_sums[kSteps];
  for (std::int64_t member = 0; member < problem.group; ++member) {
    for (std::int64_t top = 0; top < problem.queries; top += kTile) {
      const Pairs pairs(problem, saved, shared * problem.group + member, top, left, true);
      add_weighted(key_sums, pairs.d_logits, pairs.queries);
      add_weighted(value_sums, pairs.weights, pairs.upstream);
    }
  }
  Tokens<__half>(d_k, problem.keys, problem.kv_heads, shared, left).store(key_sums);
  Tokens<__half>(d_v, problem.keys, problem.kv_heads, shared, left).store(value_sums);
}

}  // namespace

cudaError_t flash_backward(Problem problem, const __half* q, const __half* k, const __half* v,
                           const __half* out, const float* lse, const __half* d_out, __half* d_q,
                           __half* d_k, __half* d_v, void* workspace, cudaStream_t stream) {
  auto* const means = static_cast<float*>(workspace);
  const Saved saved{q, k, v, d_out, lse, means};
  const std::int64_t heads = problem.kv_heads * problem.group;
  if (problem.queries != 0) {
    find_means<<<problem.queries * heads, 32, 0, stream>>>(out, d_out, means);
    query_gradients<<<tiles_in(problem.queries) * heads, 32, 0, stream>>>(problem, saved, d_q);
  }
  if (problem.keys != 0)
    key_gradients<<<tiles_in(problem.keys) * problem.kv_heads, 32, 0, stream>>>(problem, saved, d_k,
                                                                                d_v);
  return cudaGetLastError();
}
