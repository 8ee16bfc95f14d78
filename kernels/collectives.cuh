// Reductions across threads. Each has a fixed order, so reruns match bit for bit.
#pragma once

#include "grid.cuh"

namespace warpcheck::kernels {

constexpr unsigned kAllLanes = 0xffffffffU;

struct Plus {
  template <typename T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

/// Passes over NaN.
struct Larger {
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

/// team_reduce within a warp.
template <typename T, typename Combine>
__device__ T lanes_reduce(T value, int lanes, Combine combine) {
#pragma unroll 1
  for (int offset = 1; offset < lanes; offset *= 2) {
    value = combine(value, __shfl_xor_sync(kAllLanes, value, offset));
  }
  return value;
}

/// Combines the values of each team: `team` neighbouring threads, a power of two that divides the
/// block. Every thread of the warp must call, or of the block if a team is wider than a warp. All
/// members get the result. Two calls with the same types share memory, so need a barrier between.
template <typename T, typename Combine>
__device__ T team_reduce(T value, int team, Combine combine) {
  value = lanes_reduce(value, min(team, kWarp), combine);
  if (team <= kWarp) return value;
  __shared__ T of_warp[kWarp];
  if (lane_id() == 0) of_warp[warp_id()] = value;
  __syncthreads();
  const int warps = static_cast<int>(static_cast<unsigned>(team) / kWarp);
  __builtin_assume(warps > 1);
  return lanes_reduce(of_warp[(warp_id() & -warps) + (lane_id() & (warps - 1))], warps, combine);
}

template <typename T>
__device__ T team_sum(T value, int team) {
  return team_reduce(value, team, Plus{});
}

template <typename T>
__device__ T block_sum(T value) {
  return team_sum(value, static_cast<int>(blockDim.x));
}

/// The whole warp calls and gets the result.
template <typename T>
__device__ T warp_sum(T value) {
  return lanes_reduce(value, kWarp, Plus{});
}

/// The sum of a short array in global memory. The whole warp calls and gets the result.
template <typename T>
__device__ T warp_sum_of(const T* values, int count) {
  T sum = 0;
#pragma unroll 1
  for (int i = lane_id(); i < count; i += kWarp) sum += values[i];
  return warp_sum(sum);
}

/// 32 sums over the warp for the price of 31 shuffles: lane i gets the sum of every lane's
/// values[i]. All sums are added in the same order. The whole warp calls; `values` is consumed.
template <int kHalf = kWarp / 2>
__device__ float warp_sum_each(float (&values)[kWarp]) {
  const bool upper = (lane_id() & kHalf) != 0;
#pragma unroll
  for (int i = 0; i < kHalf; ++i) {
    const float kept = upper ? values[i + kHalf] : values[i];
    const float given = upper ? values[i] : values[i + kHalf];
    values[i] = kept + __shfl_xor_sync(kAllLanes, given, kHalf);
  }
  if constexpr (kHalf > 1) return warp_sum_each<kHalf / 2>(values);
  return values[0];
}

}  // namespace warpcheck::kernels
