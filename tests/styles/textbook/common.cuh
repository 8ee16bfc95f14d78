// Argument checks, launch sizes and the tree reduction that the operators share.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>

#include "warpcheck/kernels.h"

namespace textbook {

constexpr int kThreads = 256;
constexpr int64_t kMaxBlocks = 65535;

// Far beyond any memory, and small enough that byte counts cannot overflow.
constexpr int64_t kMaxElements = int64_t{1} << 56;

using Shape = std::initializer_list<int64_t>;

inline bool is_empty(Shape shape) {
  for (int64_t size : shape) {
    if (size == 0) return true;
  }
  return false;
}

inline bool shape_ok(Shape shape) {
  if (std::min(shape) < 0) return false;
  if (is_empty(shape)) return true;
  int64_t elements = 1;
  for (int64_t size : shape) {
    if (size > kMaxElements / elements) return false;
    elements *= size;
  }
  return true;
}

// Only a tensor without elements may be null.
inline bool tensor_ok(const void* data, Shape shape) {
  return shape_ok(shape) && (data != nullptr || is_empty(shape));
}

// The grid is capped, so kernels stride over whatever it does not cover.
inline unsigned blocks_for(int64_t n, int per_block = kThreads) {
  return static_cast<unsigned>(std::min((n + per_block - 1) / per_block, kMaxBlocks));
}

__device__ inline int64_t thread_index() {
  return static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
}

__device__ inline int64_t thread_count() { return static_cast<int64_t>(gridDim.x) * blockDim.x; }

// All kThreads threads of the block must call this, and all get the sum.
template <typename T>
__device__ inline T block_sum(T value) {
  __shared__ T cache[kThreads];
  int tid = threadIdx.x;
  cache[tid] = value;
  __syncthreads();
  for (int stride = kThreads / 2; stride > 0; stride /= 2) {
    if (tid < stride) cache[tid] += cache[tid + stride];
    __syncthreads();
  }
  T sum = cache[0];
  __syncthreads();  // The next call overwrites the cache.
  return sum;
}

}  // namespace textbook
