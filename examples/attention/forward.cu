#include "tiles.cuh"

namespace {

/// Over the four lanes that share a row.
template <typename Combine>
__device__ float across_row(float value, Combine combine) {
  for (int lanes = 1; lanes < 4; lanes *= 2)
    value = combine(value, __shfl_xor_sync(~0U, value, lanes));
  return value;
}

/// One warp for each 16 queries of each head.
__global__ void attend(Problem problem, const __half* q, const __half* k, const __half* v,
                       __half* out, float* lse) {
  const unsigned group = problem.group, heads = problem.kv_heads * group, head = blockIdx.x % heads;
  const std::int64_t top = std::int64_t{blockIdx.x / heads} * kTile;
  const Inputs queries(q, problem.queries, heads, head, top);

  Tile sums[kSteps];
  float peak[2] = {-INFINITY, -INFINITY}, total[2] = {};
  for (std::int64_t left = 0; left < problem.keys; left += kTile) {
    const Inputs keys(k, problem.keys, problem.kv_heads, head / group, left);
    const Inputs values(v, problem.keys, problem.kv_heads, head / group, left);
    Tile weights = products(queries, keys);
    float raised[2] = {peak[0], peak[1]}, shift[2], rescale[2];
    for (int e = 0; e < kPerLane; ++e) {
      float& logit = weights.values[e];
      logit = sees(problem, top + row_of(e), left + col_of(e)) ? logit * problem.scale : -INFINITY;
      raised[half_of(e)] = fmaxf(raised[half_of(e)], logit);
    }
    for (int half = 0; half < 2; ++half) {
      raised[half] = across_row(raised[half], [](float a, float b) { return fmaxf(a, b); });
      shift[half] = raised[half] == -INFINITY ? 0 : raised[half];
      rescale[half] = __expf(peak[half] - shift[half]);
      peak[half] = raised[half];
      total[half] *= rescale[half];
    }
    for (int e = 0; e < kPerLane; ++e) {
      total[half_of(e)] += weights.values[e] = __expf(weights.values[e] - shift[half_of(e)]);
      for (Tile& sum : sums) sum.values[e] *= rescale[half_of(e)];
    }
    add_weighted(sums, weights, values);
  }

  for (int half = 0; half < 2; ++half) {
    total[half] = across_row(total[half], [](float a, float b) { return a + b; });
    const std::int64_t query = top + row_of(2 * half);
    if (query < problem.queries && threadIdx.x % 4 == 0)
      lse[query * heads + head] = peak[half] + __logf(total[half]);
  }
  for (int e = 0; e < kPerLane; ++e) {
    for (Tile& sum : sums)
      sum.values[e] = total[half_of(e)] == 0 ? 0 : sum.values[e] / total[half_of(e)];
  }
  Tokens<__half>(out, problem.queries, heads, head, top).store(sums);
}

}  // namespace

cudaError_t flash_forward(Problem problem, const __half* q, const __half* k, const __half* v,
                          __half* out, float* lse, cudaStream_t stream) {
  const std::int64_t blocks = tiles_in(problem.queries) * problem.kv_heads * problem.group;
  if (blocks != 0) attend<<<blocks, 32, 0, stream>>>(problem, q, k, v, out, lse);
  return cudaGetLastError();
}
