#pragma once

// Tiles of 16×16 in the registers of one warp, laid out as mma.sync takes and gives them.

#include "attention.hpp"

inline constexpr int kTile = 16, kPerLane = 8, kSteps = kDim / kTile;

__host__ __device__ inline std::int64_t tiles_in(std::int64_t count) {
  return (count + kTile - 1) / kTile;
}

/// Where a lane's element lies in a tile. It has two rows, which `half_of` tells apart.
__device__ inline int half_of(int element) { return element / 2 % 2; }
__device__ inline int row_of(int element) { return threadIdx.x / 4 + half_of(element) * 8; }
__device__ inline int col_of(int element) {
  return element / 4 * 8 + threadIdx.x % 4 * 2 + element % 2;
}

/// A tile in fp16, as a factor of a product.
struct Factor {
  __half values[kPerLane] = {};

  __device__ unsigned pair(int k) const {
    const __half2 both(values[2 * k], values[2 * k + 1]);
    return reinterpret_cast<const unsigned&>(both);
  }
};

struct Tile {
  float values[kPerLane] = {};

  /// Adds a·bᵀ.
  __device__ void add_product(const Factor& a, const Factor& b) {
    for (int n = 0; n < 2; ++n) {
      float* sums = values + 4 * n;
      asm volatile(
          "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
          "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
          : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
          : "r"(a.pair(0)), "r"(a.pair(1)), "r"(a.pair(2)), "r"(a.pair(3)), "r"(b.pair(n)),
            "r"(b.pair(n + 2)));
    }
  }

  __device__ Factor narrowed() const {
    Factor factor;
    for (int e = 0; e < kPerLane; ++e) factor.values[e] = values[e];
    return factor;
  }
};

/// The tokens of one head, from some token on. Those past the end read as zeros.
template <typename Half>
struct Tokens {
  Half* first;
  std::int64_t count, stride;

  __device__ Tokens(Half* tensor, std::int64_t tokens, std::int64_t heads, std::int64_t head,
                    std::int64_t from)
      : first(tensor + (from * heads + head) * kDim), count(tokens - from), stride(heads * kDim) {}

  /// A token in each row, or else in each column.
  __device__ Factor load(int step, bool transposed = false) const {
    Factor tile;
    for (int e = 0; e < kPerLane; ++e) {
      const int token = transposed ? col_of(e) : row_of(e), at = transposed ? row_of(e) : col_of(e);
      if (token < count) tile.values[e] = first[token * stride + step * kTile + at];
    }
    return tile;
  }

  __device__ void store(const Tile (&tiles)[kSteps]) const {
    for (int step = 0; step < kSteps; ++step) {
      for (int e = 0; e < kPerLane; ++e) {
        if (row_of(e) < count)
          first[row_of(e) * stride + step * kTile + col_of(e)] = tiles[step].values[e];
      }
    }
  }
};

using Inputs = Tokens<const __half>;

/// The products of 16 tokens of `a` with 16 of `b`.
__device__ inline Tile products(const Inputs& a, const Inputs& b) {
  Tile sums;
  for (int step = 0; step < kSteps; ++step) sums.add_product(a.load(step), b.load(step));
  return sums;
}

/// Adds to each row of `sums` 16 tokens, weighted by that row of `weights`.
__device__ inline void add_weighted(Tile (&sums)[kSteps], const Tile& weights,
                                    const Inputs& tokens) {
  for (int step = 0; step < kSteps; ++step)
    sums[step].add_product(weights.narrowed(), tokens.load(step, true));
}

__device__ inline bool sees(const Problem& problem, std::int64_t query, std::int64_t key) {
  return query < problem.queries && key <= query + problem.keys - problem.queries;
}
