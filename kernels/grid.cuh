// How work is dealt to threads. Kernels stride over their work with 64-bit indices, so a grid may
// be smaller than its problem and no size meets a launch limit. The few that take one item a block
// are launched in batches.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace warpcheck::kernels {

constexpr int kWarp = 32;
constexpr int kBlock = 256;
constexpr int64_t kMaxBlocks = int64_t{1} << 20;
constexpr int64_t kMaxLayers = 65535;

__host__ __device__ constexpr int64_t ceil_div(int64_t count, int64_t divisor) {
  return count > 0 ? (count - 1) / divisor + 1 : 0;
}

__host__ __device__ constexpr int64_t round_up(int64_t count, int64_t multiple) {
  return ceil_div(count, multiple) * multiple;
}

__host__ __device__ constexpr int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }
__host__ __device__ constexpr int64_t greater(int64_t a, int64_t b) { return a > b ? a : b; }

/// The first power of two that reaches `count`, at most `limit`.
constexpr int power_of_two_for(int64_t count, int limit) {
  int power = 1;
  while (power < count && power < limit) power *= 2;
  return power;
}

/// An axis cut into `count` runs of `length`. The last may be short; an empty axis has one run.
struct Chunks {
  int64_t count;
  int64_t length;
};

/// At most `wanted` chunks, each a multiple of `granule` long.
constexpr Chunks cut(int64_t extent, int64_t wanted, int64_t granule) {
  const int64_t length = round_up(greater(ceil_div(extent, greater(wanted, 1)), 1), granule);
  return {.count = greater(ceil_div(extent, length), 1), .length = length};
}

/// Chunks about as many as they are long, for an axis on which one thread walks each chunk and
/// another then walks their results.
constexpr Chunks cut_square(int64_t extent, int64_t min_length) {
  int64_t length = min_length;
  while (length < extent / length) length *= 2;
  return {.count = greater(ceil_div(extent, length), 1), .length = length};
}

struct Grid {
  int64_t blocks;
  int threads;
  int64_t layers = 1;    ///< gridDim.y
  int planes = 1;        ///< gridDim.z
  int shared_bytes = 0;  ///< Dynamic shared memory.
};

/// A grid with `team` threads for each item. `team` is a power of two, at most kBlock.
constexpr Grid grid_for(int64_t items, int team = 1) {
  const int threads = power_of_two_for(greater(lesser(items, kBlock) * team, kWarp), kBlock);
  return {.blocks = ceil_div(items, threads / team), .threads = threads};
}

__device__ inline int lane_id() { return static_cast<int>(threadIdx.x % kWarp); }
__device__ inline int warp_id() { return static_cast<int>(threadIdx.x / kWarp); }
__device__ inline int64_t grid_thread() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline int64_t grid_threads() { return int64_t{gridDim.x} * blockDim.x; }

/// One thread's place in a team.
struct Member {
  int64_t item;
  int lane;   ///< In [0, team).
  bool live;  ///< False for the spare teams of the last block, whose `item` is out of range.
};

/// Calls body(Member) with one team for each item. All threads of a block make the same number of
/// calls, so the body may hold shuffles and barriers.
template <typename Body>
__device__ void for_each_team(int64_t items, int team, Body body) {
  const int shift = __ffs(team) - 1;
  const int64_t teams = blockDim.x >> shift;
  const int lane = static_cast<int>(threadIdx.x) & (team - 1);
  for (int64_t first = blockIdx.x * teams; first < items; first += gridDim.x * teams) {
    const int64_t item = first + (threadIdx.x >> shift);
    body(Member{.item = item, .lane = lane, .live = item < items});
  }
}

}  // namespace warpcheck::kernels
