// One thread for each output, and the arithmetic that the operators share. Where the contracts
// allow several formulas, these are the ones that a tuned kernel is least likely to use.
#pragma once

#include "tests/plain/operators.hpp"

namespace plain {

template <typename Body>
__global__ void each_index(int64_t count, Body body) {
  const int64_t threads = int64_t{gridDim.x} * blockDim.x;
#pragma unroll 1
  for (int64_t k = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; k < count; k += threads) body(k);
}

/// Calls body(k) on the device for each k in [0, count).
template <typename Body>
void for_each(int64_t count, cudaStream_t stream, Body body) {
  constexpr int64_t kMaxThreads = 128;
  constexpr int64_t kMaxBlocks = 65535;
  if (count <= 0) return;
  const int64_t threads = count < kMaxThreads ? count : kMaxThreads;
  const int64_t needed = (count - 1) / threads + 1;
  const int64_t blocks = needed < kMaxBlocks ? needed : kMaxBlocks;
  each_index<<<blocks, threads, 0, stream>>>(count, body);
}

template <typename Body>
struct CellBody {
  int64_t cols;
  Body body;
  __device__ void operator()(int64_t k) const { body(k / cols, k % cols); }
};

/// Calls body(row, col) on the device for each cell of a matrix.
template <typename Body>
void for_each(int64_t rows, int64_t cols, cudaStream_t stream, Body body) {
  for_each(rows * cols, stream, CellBody<Body>{cols, body});
}

/// Sums term(k) over [0, count), one by one from the last.
template <typename Term>
__device__ auto sum(int64_t count, Term term) {
  decltype(term(count)) total = 0;
  for (int64_t k = count - 1; k >= 0; --k) total += term(k);
  return total;
}

__device__ inline float dot(int64_t count, const float* x, int64_t x_stride, const float* y,
                            int64_t y_stride) {
  return sum(count, [&](int64_t k) { return x[k * x_stride] * y[k * y_stride]; });
}

__device__ inline float square(float x) { return x * x; }
__device__ inline float reciprocal(float x) { return 1.0f / x; }
__device__ inline float sigmoid(float z) { return reciprocal(1.0f + expf(-z)); }
__device__ inline float silu(float z) { return z * sigmoid(z); }

/// (1 - weight) * from + weight * to.
__device__ inline float blend(float from, float to, float weight) {
  return from + weight * (to - from);
}

/// Unlike fmaxf and fminf, these keep a NaN in x.
__device__ inline float at_least(float x, float low) { return x < low ? low : x; }
__device__ inline float clamp(float x, float low, float high) {
  return x > high ? high : at_least(x, low);
}

constexpr wc_bf16 kBf16Nan = 0x7fff;

__device__ inline float widen(wc_bf16 x) { return __uint_as_float(uint32_t{x} << 16); }

/// To nearest, ties to even.
__device__ inline wc_bf16 to_bf16(float x) {
  if (isnan(x)) return kBf16Nan;
  const uint32_t bits = __float_as_uint(x);
  return (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

}  // namespace plain
