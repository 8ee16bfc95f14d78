#pragma once

#include "tests/plain/common.cuh"

namespace plain {

/// A sum of squares over a whole tensor goes through scratch: one partial sum for each chunk.
constexpr int64_t kChunk = 1000;

__host__ __device__ inline int64_t chunk_count(int64_t count) {
  return count > 0 ? (count - 1) / kChunk + 1 : 0;
}

__device__ inline float chunk_sum_squares(const float* x, int64_t count, int64_t chunk) {
  const int64_t first = chunk * kChunk;
  return sum(min(kChunk, count - first), [&](int64_t k) { return square(x[first + k]); });
}

__device__ inline float sum_of(const float* x, int64_t count) {
  return sum(count, [&](int64_t k) { return x[k]; });
}

void sum_squares_by_chunk(const float* x, int64_t count, float* partials, cudaStream_t stream);

/// axis_sum, as a step of another operator.
inline void sum_axis(const float* x, float* y, int64_t outer, int64_t axis, int64_t inner,
                     cudaStream_t stream) {
  run(wc_axis_sum_args{x, y, outer, axis, inner}, nullptr, stream);
}

}  // namespace plain
