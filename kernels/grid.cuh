// How work is dealt to threads. A grid is as large as its problem: 2^31 - 1 blocks hold more than
// any device's memory, and a loop over the grid would be code that no test can reach. Where a block
// takes little memory, or the second dimension is used, the host launches in batches.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace warpcheck::kernels {

constexpr int kWarp = 32;
constexpr int kBlock = 256;
constexpr int64_t kMaxBlocks = INT32_MAX;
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

constexpr Grid kOneThread{.blocks = 1, .threads = 1};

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

/// With one team for each item. Spare teams stay for the block's shuffles and barriers.
__device__ inline Member team_member(int64_t items, int team) {
  const int64_t item = grid_thread() >> (__ffs(team) - 1);
  return {.item = item, .lane = static_cast<int>(threadIdx.x) & (team - 1), .live = item < items};
}

}  // namespace warpcheck::kernels
