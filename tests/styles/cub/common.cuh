// Argument checks and launch geometry shared by the operators built on CUB.
#pragma once

#include <cooperative_groups.h>
#include <warpcheck/kernels.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>

namespace cub_style {

namespace cg = cooperative_groups;

inline constexpr int kWarp = 32;
inline constexpr int kThreads = 256;
inline constexpr int kWarps = kThreads / kWarp;

using Shape = std::initializer_list<int64_t>;

// The number of elements, or -1 if no tensor can have this shape.
inline int64_t elements(Shape shape) {
  constexpr int64_t kAddressable = int64_t{1} << 61;
  const int64_t smallest = std::min(shape);
  if (smallest <= 0) return smallest < 0 ? -1 : 0;
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size > kAddressable / count) return -1;
    count *= size;
  }
  return count;
}

// Only a tensor without elements may be null.
inline bool is_tensor(const void* data, Shape shape) {
  const int64_t count = elements(shape);
  return count == 0 || (count > 0 && data != nullptr);
}

__host__ __device__ inline int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0); }

// Every kernel strides over its jobs, so the grid may be smaller than their number.
inline unsigned grid_for(int64_t jobs, int jobs_per_block = 1) {
  return static_cast<unsigned>(std::clamp<int64_t>(ceil_div(jobs, jobs_per_block), 1, 1 << 16));
}

// For kernels of kThreads threads that give each warp a job.
__device__ inline int64_t first_warp_job() {
  return int64_t{blockIdx.x} * kWarps + threadIdx.x / kWarp;
}
__device__ inline int64_t warp_job_stride() { return int64_t{gridDim.x} * kWarps; }

// CUB's guarded loads and stores count in int.
__device__ inline int valid_items(int64_t remaining, int tile) {
  return remaining < tile ? static_cast<int>(remaining) : tile;
}

}  // namespace cub_style
