// scan_seq_fwd for shapes that suit the tile.
#pragma once

#include "double_sums.cuh"
#include "scan_tile.cuh"

namespace warpcheck::kernels {

// Few threads, so that each has the registers for all weights of its channels.
constexpr int kReadoutThreads = 128;
constexpr int kChannelsPerLane = 4;
constexpr int kReadoutChannels = 256;
constexpr int kWarpsPerStep = kReadoutChannels / (kChannelsPerLane * kWarp);
constexpr int kStepsAtOnce = kReadoutThreads / kWarp / kWarpsPerStep;

struct alignas(kPackBytes) ReadoutShared {
  StepTile x;
  float w[kReadoutChannels][kTileState + 4];
};

/// One warp's part of y for the channels from `first_channel` on. Each step is stored as soon as
/// it is summed, so that the stores run beside the arithmetic.
__device__ inline void read_out_steps(const wc_scan_seq_fwd_args& p, const ReadoutShared& shared,
                                      int64_t sample, int first_channel) {
  const int hidden = static_cast<int>(p.hidden);
  const int line = warp_id() % kWarpsPerStep * kChannelsPerLane * kWarp + lane_id();
  const int channel = first_channel + line;
  if (channel >= hidden) return;
  float residual[kChannelsPerLane];
  Float4 w[kChannelsPerLane][kTileState / 4];
#pragma unroll
  for (int c = 0; c < kChannelsPerLane; ++c) {
    const int j = channel + c * kWarp;
    residual[c] = j < hidden ? p.residual[sample * hidden + j] : 0.0f;
#pragma unroll
    for (int s = 0; s < kTileState; s += 4)
      w[c][s / 4] = load_pack<4>(&shared.w[line + c * kWarp][s]);
  }
  const int first_step = warp_id() / kWarpsPerStep;
  float* y = p.y + (sample * p.steps + first_step) * hidden + channel;
#pragma unroll 4
  for (int t = first_step; t < static_cast<int>(p.steps); t += kStepsAtOnce) {
    float sums[kChannelsPerLane] = {};
#pragma unroll
    for (int s = 0; s < kTileState; s += 4) {
      const Float4 x = load_pack<4>(&shared.x[t][s]);
#pragma unroll
      for (int e = 0; e < 4; ++e) {
#pragma unroll
        for (int c = 0; c < kChannelsPerLane; ++c) sums[c] = fmaf(w[c][s / 4][e], x[e], sums[c]);
      }
    }
#pragma unroll
    for (int c = 0; c < kChannelsPerLane; ++c) {
      if (channel + c * kWarp < hidden) y[c * kWarp] = residual[c] + sums[c];
    }
    y += kStepsAtOnce * hidden;
  }
}

/// y[i,t,j] = residual[i,j] + sum_s w[j,s] * x[i,t,s].
///
/// Layout:    any alignment; the shape suits the tile.
/// Launch:    a block of kReadoutThreads for each sample and a layer for each kReadoutChannels;
///            ReadoutShared as dynamic shared memory.
/// Threads:   all reach every barrier.
/// Numerics:  those of StepRun. Past `state` both w and x are 0.
/// Reference: reference::scan_seq_fwd
static __global__ void __launch_bounds__(kReadoutThreads, 2)
    scan_seq_fwd_tile(wc_scan_seq_fwd_args p) {
  auto& shared = dynamic_shared<ReadoutShared>();
  const int64_t sample = blockIdx.x;
  const int first = static_cast<int>(blockIdx.y) * kReadoutChannels;
  SampleScan<kReadoutThreads> scan(p, sample);
  start_tile_copy<kTileState, kReadoutThreads>(
      shared.w, {p.w + first * p.state, p.state, p.hidden - first, p.state});
  scan.finish([&](int t, float /*gate*/, float x) { shared.x[t][lane_id()] = x; });
  finish_tile_copies();
  read_out_steps(p, shared, sample, first);
}

/// scan_seq_fwd_tile on the float64 tensor cores. A seat has four neighbouring channels, whose
/// weights stay in its registers, and one step of each eight.
///
/// Layout:    the rows of w, residual and y are 16-byte aligned; the shape suits the tile.
/// Launch:    a block of kReadoutChannels for each sample, and a layer for each kReadoutChannels.
/// Threads:   all reach every barrier.
/// Numerics:  those of StepRun and DoubleSums. Past `state` both w and x are 0.
/// Reference: reference::scan_seq_fwd
static __global__ void __launch_bounds__(kReadoutChannels, 2)
    scan_seq_fwd_tensor(wc_scan_seq_fwd_args p) {
  using Sums = DoubleSums<1>;
  constexpr int kPacksEach = kTileState / Sums::kDepth;
  alignas(kPackBytes) __shared__ double x[kTileSteps][kTileState + kDoublesOfPadding];
  const int hidden = static_cast<int>(p.hidden);
  const int steps = static_cast<int>(p.steps);
  const int state = static_cast<int>(p.state);
  const int64_t sample = blockIdx.x;
  const int first_channel = static_cast<int>(blockIdx.y) * kReadoutChannels + warp_id() * kWarp;
  const int channel = first_channel + Sums::seat() * 4;
  const auto state_of = [](int pack) { return pack * Sums::kDepth + Sums::turn() * 4; };
  SampleScan<kReadoutChannels> scan(p, sample);
  Float4 w[kPacksEach][4] = {};
  Float4 residual{};
  if (channel < hidden) {
#pragma unroll
    for (int pack = 0; pack < kPacksEach; ++pack) {
      if (state_of(pack) >= state) continue;
#pragma unroll
      for (int c = 0; c < 4; ++c)
        w[pack][c] = load_pack<4>(p.w + (channel + c) * state + state_of(pack));
    }
    residual = load_pack<4>(p.residual + sample * hidden + channel);
  }
  scan.finish([&](int t, float /*gate*/, float value) { x[t][lane_id()] = value; });
  if (first_channel >= hidden) return;

  float* y = p.y + (sample * steps + Sums::result_seat(0)) * hidden + channel;
  const int stored_steps = channel < hidden ? steps - Sums::result_seat(0) : 0;
#pragma unroll 1
  for (int t = 0; t < steps; t += Sums::kSeats) {
    Sums sums;
#pragma unroll
    for (int pack = 0; pack < kPacksEach; ++pack) {
      const Pack<double, 4> states[] = {load_doubles(&x[t + Sums::seat()][state_of(pack)])};
      sums.add_pack([&](int d) { return across(w[pack], d); }, states);
    }
#pragma unroll
    for (int at = 0; at < Sums::kResults; ++at) {
      Float4 result = sums.result(at);
      result += residual;
      if (t + at < stored_steps) store_pack(y + (t + at) * hidden, result);
    }
  }
}

inline void enqueue_sequence_tile(Queue& queue, const wc_scan_seq_fwd_args& p) {
  Grid grid{
      .blocks = p.n, .threads = kReadoutChannels, .layers = ceil_div(p.hidden, kReadoutChannels)};
  const bool packed = p.hidden % 4 == 0 && p.state % 4 == 0 && pack_aligned(p.w, p.residual, p.y);
  if (packed && queue.device().has_fast_doubles) return queue.launch(scan_seq_fwd_tensor, grid, p);
  grid.threads = kReadoutThreads;
  grid.shared_bytes = sizeof(ReadoutShared);
  queue.launch(scan_seq_fwd_tile, grid, p);
}

}  // namespace warpcheck::kernels
