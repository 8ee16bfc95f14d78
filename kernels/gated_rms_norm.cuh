// The gated RMS norm, which also ends mamba2_verify. A group's bits depend on its width and its
// values alone: not on the alignment, nor on how many rows there are.
#pragma once

#include "activations.cuh"
#include "bf16.cuh"
#include "collectives.cuh"
#include "queue.cuh"

namespace warpcheck::kernels {

constexpr int kNormPerLane = 4;

/// The widest group that one team holds in registers.
constexpr int64_t kNarrowGroup = kNormPerLane * kBlock;

struct GatedNorm {
  wc_gated_rms_norm_args args;
  int64_t group_width;

  /// The same place in each tensor.
  struct Group {
    const wc_bf16* gate;
    const float* x;
    const float* weight;
    wc_bf16* y;

    __device__ float gated(int64_t i) const { return __fmul_rn(x[i], silu(from_bf16(gate[i]))); }
  };

  static GatedNorm of(const wc_gated_rms_norm_args& args) {
    return {.args = args, .group_width = args.width / args.groups};
  }

  __host__ __device__ int64_t items() const { return args.rows * args.groups; }
  bool is_narrow() const { return group_width <= kNarrowGroup; }
  int team() const { return power_of_two_for(ceil_div(group_width, kNormPerLane), kBlock); }

  /// Group `item` of [rows,groups], from its element `first` on.
  __device__ Group group(int64_t item, int64_t first = 0) const {
    const int64_t row = item / args.groups;
    const int64_t col = (item - row * args.groups) * group_width + first;
    return {.gate = args.gate + row * args.gate_stride + col,
            .x = args.x + row * args.width + col,
            .weight = args.weight + col,
            .y = args.y + row * args.width + col};
  }

  __device__ float inverse_rms(float squares) const {
    return 1.0f / sqrtf(squares / static_cast<float>(group_width) + args.epsilon);
  }

  /// Normalises the narrow groups, with a team of `team` threads for each. The whole block calls.
  __device__ void normalise_narrow(int team) const {
    for_each_team(items(), team, [&](const Member& member) {
      const Group at = group(member.item, member.lane);
      const int width = member.live ? static_cast<int>(group_width) - member.lane : 0;
      wc_bf16 gate[kNormPerLane];
      float z[kNormPerLane];
      float weight[kNormPerLane];
#pragma unroll
      for (int e = 0; e < kNormPerLane; ++e) {
        gate[e] = e * team < width ? at.gate[e * team] : 0;
        z[e] = e * team < width ? at.x[e * team] : 0.0f;
        weight[e] = e * team < width ? at.weight[e * team] : 0.0f;
      }
      float squares = 0.0f;
#pragma unroll
      for (int e = 0; e < kNormPerLane; ++e) {
        z[e] = __fmul_rn(z[e], silu(from_bf16(gate[e])));
        squares = fmaf(z[e], z[e], squares);
      }
      const float scale = inverse_rms(team_sum(squares, team));
#pragma unroll
      for (int e = 0; e < kNormPerLane; ++e) {
        const wc_bf16 y = to_bf16(z[e] * scale * weight[e]);
        if (e * team < width) at.y[e * team] = y;
      }
    });
  }
};

void enqueue_gated_rms_norm(Queue& queue, const wc_gated_rms_norm_args& args);

}  // namespace warpcheck::kernels
