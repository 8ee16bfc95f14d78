// The two products of scan_seq_bwd over one panel of a sample's d_y, each by half of a block.
#pragma once

#include "collectives.cuh"
#include "double_sums.cuh"
#include "scan_tile.cuh"

namespace warpcheck::kernels {

constexpr int kPanelChannels = 64;
constexpr int kHalfBlock = kBlock / 2;
constexpr int kHalfWarp = kWarp / 2;
constexpr int kSeats = kHalfBlock / 2;

/// A thread's place in its half of the block. Two lanes share a seat, and take turns along the sum.
/// Each lists first the pack of sums that it keeps, so their exchange needs no selection.
struct PanelPlace {
  int turn = lane_id() / kHalfWarp;
  unsigned seat = threadIdx.x % kHalfBlock / kWarp * kHalfWarp + threadIdx.x % kHalfWarp;
};

__device__ inline Float4 with_partners(Float4 kept, const Float4& given) {
#pragma unroll
  for (int e = 0; e < 4; ++e) kept[e] += __shfl_xor_sync(kAllLanes, given[e], kHalfWarp);
  return kept;
}

/// d_y and w for kPanelChannels channels. Past `hidden` both are 0.
struct alignas(kPackBytes) ChannelPanel {
  float d_y[kTileSteps][kPanelChannels + 4];
  float w[kPanelChannels][kTileState + 4];

  __device__ void start_copy(const wc_scan_seq_bwd_args& p, int64_t sample, int first) {
    const int64_t channels = p.hidden - first;
    start_tile_copy<kPanelChannels>(
        d_y, {p.d_y + sample * p.steps * p.hidden + first, p.hidden, p.steps, channels});
    start_tile_copy<kTileState>(w, {p.w + first * p.state, p.state, channels, p.state});
  }
};

/// One seat's sums of u: some steps by eight states.
class LaneProjection {
 public:
  __device__ void add(const ChannelPanel& panel, int channels) {
#pragma unroll 4
    for (int first = 0; first < channels; first += 8) {
      const int j = first + place_.turn * 4;
      Float4 d_y[kSteps];
#pragma unroll
      for (int t = 0; t < kSteps; ++t) d_y[t] = load_pack<4>(&panel.d_y[step(t)][j]);
#pragma unroll
      for (int c = 0; c < 4; ++c) {
#pragma unroll
        for (int pack = 0; pack < 2; ++pack) {
          const Float4 w = load_pack<4>(&panel.w[j + c][state(pack)]);
#pragma unroll
          for (int t = 0; t < kSteps; ++t) add_scaled(sums_[t][pack], d_y[t][c], w);
        }
      }
    }
  }

  __device__ void store(StepTile& u) const {
#pragma unroll
    for (int t = 0; t < kSteps; ++t) {
      store_shared(&u[step(t)][state(0)], with_partners(sums_[t][0], sums_[t][1]));
    }
  }

 private:
  static constexpr int kAcross = kTileState / 8;
  static constexpr int kDown = kSeats / kAcross;
  static constexpr int kSteps = kTileSteps / kDown;

  __device__ int step(int t) const { return t * kDown + seat_.row; }
  __device__ int state(int pack) const { return ((pack ^ place_.turn) * kAcross + seat_.col) * 4; }

  PanelPlace place_;
  Seat<kAcross> seat_{place_.seat};
  Float4 sums_[kSteps][2] = {};
};

/// LaneProjection on the float64 tensor cores, which then work beside the other half's FMAs. A seat
/// has four neighbouring states, and three steps.
class TensorProjection {
 public:
  __device__ void add(const ChannelPanel& panel, int channels) {
#pragma unroll 4
    for (int first = 0; first < channels; first += Sums::kDepth) {
      const int j = first + Sums::turn() * 4;
      Float4 d_y[kSteps];
#pragma unroll
      for (int t = 0; t < kSteps; ++t) d_y[t] = load_pack<4>(&panel.d_y[step(Sums::seat(), t)][j]);
      sums_.add_pack([&](int c) { return load_pack<4>(&panel.w[j + c][Sums::seat() * 4]); }, d_y);
    }
  }

  __device__ void store(StepTile& u) const {
#pragma unroll
    for (int at = 0; at < Sums::kResults; ++at)
      store_shared(&u[step(Sums::result_seat(at), at / 2)][Sums::seat() * 4], sums_.result(at));
  }

 private:
  static constexpr int kSteps = kTileSteps / (kHalfBlock / 4);
  using Sums = DoubleSums<kSteps>;

  /// Neighbouring seats are four steps apart, so that they read without conflicts.
  __device__ static int step(int seat, int t) {
    return (warp_id() * kSteps + t) * Sums::kSeats + seat % 2 * 4 + seat / 2;
  }

  Sums sums_;
};

/// Sums the panel over time. A seat has eight channels by four states of the sample's d_w, and one
/// channel of d_residual.
__device__ inline void sum_panel_over_time(const wc_scan_seq_bwd_args& p, const SampleTile& tile,
                                           const ChannelPanel& panel, int64_t first_row,
                                           int channels, float* sample_d_w) {
  const PanelPlace place;
  const Seat<kTileState / 4> seat(place.seat);
  const int kept = place.turn * (kPanelChannels / 2) + seat.row * 4;
  const int given = kept ^ (kPanelChannels / 2);
  const int s = seat.col * 4;
  Float4 d_w[2][4] = {};
  float d_residual = 0.0f;
#pragma unroll 16
  for (int t = place.turn; t < static_cast<int>(p.steps); t += 2) {
    const Float4 d_y[] = {load_pack<4>(&panel.d_y[t][kept]), load_pack<4>(&panel.d_y[t][given])};
    const Float4 x = load_pack<4>(&tile.x[t][s]);
    d_residual += panel.d_y[t][place.seat];
#pragma unroll
    for (int c = 0; c < 8; ++c) add_scaled(d_w[c / 4][c % 4], d_y[c / 4][c % 4], x);
  }
  d_residual += __shfl_xor_sync(kAllLanes, d_residual, kHalfWarp);
  if (place.turn == 0 && place.seat < channels) p.d_residual[first_row + place.seat] = d_residual;
#pragma unroll
  for (int c = 0; c < 4; ++c) {
    const Float4 sums = with_partners(d_w[0][c], d_w[1][c]);
    if (kept + c >= channels) continue;
    store_up_to_four(sample_d_w + (first_row + kept + c) * p.state + s, sums, p.state - s);
  }
}

}  // namespace warpcheck::kernels
