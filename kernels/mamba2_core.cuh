// The state update of mamba2_verify for head_dim 64 and state 128: one block for each head.
#pragma once

#include "collectives.cuh"
#include "mamba2_layer.cuh"
#include "pack.cuh"

namespace warpcheck::kernels {

constexpr int kCoreHeadDim = 64;
constexpr int kCoreState = 128;
constexpr int kHeadThreads = 512;
constexpr int kHeadChannels = kCoreHeadDim + 2 * kCoreState;
constexpr int kStatesPerThread = 4;
constexpr int kStateBands = 8;  // Warps that share a column of the state.

struct HeadShared {
  alignas(kPackBytes) wc_bf16 xbc[kMaxDraftRows][kHeadChannels];  ///< The head's x, B and C.
  alignas(kPackBytes) float of_band[kMaxDraftRows][kStateBands][kCoreHeadDim];
  TimeStep steps[kMaxDraftRows];
};

/// One thread's kStatesPerThread x 4 patch of a head's state. Eight lanes span 128 bytes of a row.
template <bool kAligned>
struct StatePatch {
  int band = warp_id() / 2;
  int p = warp_id() % 2 * kWarp + lane_id() % 8 * 4;
  int n = (band * 4 + lane_id() / 8) * kStatesPerThread;
  Float4 values[kStatesPerThread];

  __device__ void fill_with_nan() {
#pragma unroll
    for (Float4& row : values) row = {NAN, NAN, NAN, NAN};
  }

  __device__ void load(const float* head_state) {
#pragma unroll
    for (int i = 0; i < kStatesPerThread; ++i) {
      const float* from = head_state + (n + i) * kCoreHeadDim + p;
      values[i] = kAligned ? load_pack<4>(from) : Float4{from[0], from[1], from[2], from[3]};
    }
  }

  __device__ void store(float* head_state) const {
#pragma unroll
    for (int i = 0; i < kStatesPerThread; ++i) {
      float* to = head_state + (n + i) * kCoreHeadDim + p;
      if constexpr (kAligned) {
        store_pack(to, values[i]);
      } else {
#pragma unroll
        for (int e = 0; e < 4; ++e) to[e] = values[i][e];
      }
    }
  }

  /// Takes in one token, and leaves the band's share of its readout in shared memory.
  __device__ void advance(HeadShared& shared, int row) {
    const TimeStep step = shared.steps[row];
    const auto x = load_pack<4>(&shared.xbc[row][p]);
    const auto b = load_pack<kStatesPerThread>(&shared.xbc[row][kCoreHeadDim + n]);
    const auto c = load_pack<kStatesPerThread>(&shared.xbc[row][kCoreHeadDim + kCoreState + n]);
    Float4 sums{};
#pragma unroll
    for (int e = 0; e < 4; ++e) {
      const float drive = step.drive(from_bf16(x[e]));
#pragma unroll
      for (int i = 0; i < kStatesPerThread; ++i) {
        values[i][e] = step.advance(values[i][e], drive, from_bf16(b[i]));
        sums[e] = fmaf(from_bf16(c[i]), values[i][e], sums[e]);
      }
      sums[e] += __shfl_xor_sync(kAllLanes, sums[e], 8);
      sums[e] += __shfl_xor_sync(kAllLanes, sums[e], 16);
    }
    if (lane_id() < 8) store_shared(&shared.of_band[row][band][p], sums);
  }
};

/// The channel behind column `column` of HeadShared::xbc.
__device__ inline int64_t head_channel(const MambaLayer& layer, int64_t head, int column) {
  if (column < kCoreHeadDim) return head * kCoreHeadDim + column;
  const int n = column - kCoreHeadDim;
  return layer.b_channel(head) + (n < kCoreState ? n : layer.c_offset() + n - kCoreState);
}

/// Fills shared.xbc and shared.steps for every row, and calls load_state() once. That comes between
/// the convolution's loads and its arithmetic, so the few bytes do not queue behind the many.
template <typename LoadState>
__device__ void prepare_head(const MambaLayer& layer, int64_t head, int32_t slot,
                             HeadShared& shared, LoadState load_state) {
  const int rows = static_cast<int>(layer.rows);
  const int column = static_cast<int>(threadIdx.x);
  if (column >= kHeadChannels) {
    const int row = column - kHeadChannels;
    load_state();
    if (row < rows) shared.steps[row] = layer.time_step(row, head);
    return;
  }
  const int64_t channel = head_channel(layer, head, column);
  ConvFilter filter;
  ConvInputs inputs;
  filter.load(layer, channel);
  inputs.load(layer, channel, slot);
  load_state();
  const bool owns_channel = column < kCoreHeadDim || head % layer.heads_per_group == 0;
  wc_bf16* xbc = layer.xbc + channel;
  inputs.convolve(filter, rows, [&](int row, wc_bf16 activated) {
    shared.xbc[row][column] = activated;
    if (owns_channel) *xbc = activated;
    xbc += layer.channels;
  });
}

/// xbc, ssm_out and readout, with the state held in registers across the rows. Each head repeats
/// the convolution of its group's B and C, which saves a launch.
///
/// Layout:    kAligned says that both SSM states are 16-byte aligned; it changes no bit. conv_state
///            is only read, since other heads need it too.
/// Launch:    one block of kHeadThreads for each head.
/// Threads:   all reach every barrier.
/// Edges:     a selector out of range reads no state and gives NaN.
/// Reference: reference::mamba2_verify
template <bool kAligned>
__global__ void __launch_bounds__(kHeadThreads) advance_core_heads(const MambaLayer layer) {
  __shared__ HeadShared shared;
  const int32_t slot = *layer.selector;
  const int rows = static_cast<int>(layer.rows);
#pragma unroll 1
  for (int64_t head = blockIdx.x; head < layer.heads; head += gridDim.x) {
    const int64_t first = head * kCoreState * kCoreHeadDim;
    const float skip = layer.skip[head];
    StatePatch<kAligned> patch;
    prepare_head(layer, head, slot, shared, [&] {
      patch.fill_with_nan();
      if (layer.has_slot(slot)) patch.load(layer.ssm_state + slot * layer.slot_size + first);
    });
    __syncthreads();
#pragma unroll 1
    for (int row = 0; row < rows; ++row) {
      patch.advance(shared, row);
      patch.store(layer.ssm_out + row * layer.slot_size + first);
    }
    __syncthreads();
#pragma unroll 1
    for (int at = static_cast<int>(threadIdx.x); at < rows * kCoreHeadDim; at += kHeadThreads) {
      const int row = at / kCoreHeadDim;
      const int p = at % kCoreHeadDim;
      float sum = 0.0f;
#pragma unroll
      for (const auto& band : shared.of_band[row]) sum += band[p];
      layer.readout[row * layer.inner + head * kCoreHeadDim + p] =
          fmaf(skip, from_bf16(shared.xbc[row][p]), sum);
    }
    __syncthreads();
  }
}

}  // namespace warpcheck::kernels
