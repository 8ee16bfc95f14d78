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
        store_streaming(to, values[i]);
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

/// What the kernel that ends the call needs, gathered while the state is on its way. That kernel
/// then finds it all in the cache.
struct CoreScratch {
  float2* gated;       ///< [rows,inner]: readout * silu(gate), and the norm's weight.
  float* squares;      ///< [rows,inner / 32]: the sums of their first members' squares.
  wc_bf16* histories;  ///< The first `rows` slots of conv_out, which may be conv_state.
};

/// One thread's part in filling shared.xbc and shared.steps: a channel, a row's time step, or none.
/// Every thread loads for both parts, from a clamped index: a branch around a load makes the
/// compiler wait for it there, and the state's loads are still to come.
class HeadPreparation {
 public:
  __device__ HeadPreparation(const MambaLayer& layer, int64_t head)
      : layer_(layer),
        head_(head),
        channel_(head_channel(layer, head, min(column_, kHeadChannels - 1))),
        window_(layer, channel_) {
    const int rows = static_cast<int>(layer.rows);
    time_.load(layer, min(max(timed_row(), 0), rows - 1), head);
    const wc_bf16* input = layer.proj + layer.inner + channel_;
#pragma unroll
    for (int row = 0; row < kMaxDraftRows; ++row, input += layer.proj_width) {
      if (row >= rows) break;
      inputs_[row] = *input;
    }
  }

  __device__ void load_history(int32_t slot) { window_.load_history(layer_, channel_, slot); }

  /// Also writes the head's x to xbc and `histories`, and B and C if it is the first of its group.
  __device__ void compute(HeadShared& shared, wc_bf16* histories) {
    if (column_ < kHeadChannels) {
      const int rows = static_cast<int>(layer_.rows);
      // A loop cannot index registers, so the inputs wait in the places of their results.
#pragma unroll
      for (int row = 0; row < kMaxDraftRows; ++row) {
        if (row >= rows) break;
        shared.xbc[row][column_] = inputs_[row];
      }
      const bool owned =
          column_ < kCoreHeadDim || layer_.heads_per_group.divide(head_).remainder == 0;
      int64_t at = channel_;
#pragma unroll 1
      for (int row = 0; row < rows; ++row, at += layer_.channels) {
        wc_bf16& value = shared.xbc[row][column_];
        value = window_.advance(value, owned ? histories + at * kConvHistory : nullptr);
        if (owned) layer_.xbc[at] = value;
      }
    } else if (timed_row() < layer_.rows) {
      shared.steps[timed_row()] = time_.step(layer_.dt_min);
    }
  }

 private:
  __device__ int timed_row() const { return column_ - kHeadChannels; }

  const MambaLayer& layer_;
  int64_t head_;
  int column_ = static_cast<int>(threadIdx.x);
  int64_t channel_;
  ConvWindow window_;
  wc_bf16 inputs_[kMaxDraftRows];
  TimeInputs time_;
};

/// One thread's elements of a head's readout: one column, in every kRowsAtOnce-th row.
class HeadReadout {
 public:
  __device__ HeadReadout(const MambaLayer& layer, int64_t head)
      : layer_(layer),
        channel_(head * kCoreHeadDim + p_),
        skip_(layer.skip[head]),
        weight_(layer.norm_weight[channel_]) {
#pragma unroll
    for (int i = 0; i < kRowsEach; ++i) {
      gates_[i] =
          layer.proj[min(row(i), static_cast<int>(layer.rows) - 1) * layer.proj_width + channel_];
    }
  }

  /// Joins the bands' sums. Whole warps call.
  __device__ void store(const HeadShared& shared, const CoreScratch& scratch) const {
#pragma unroll
    for (int i = 0; i < kRowsEach; ++i) {
      if (row(i) >= layer_.rows) break;
      float sum = 0.0f;
#pragma unroll
      for (const auto& band : shared.of_band[row(i)]) sum += band[p_];
      const float readout = fmaf(skip_, from_bf16(shared.xbc[row(i)][p_]), sum);
      const float gated = __fmul_rn(readout, silu(from_bf16(gates_[i])));
      const int64_t at = row(i) * layer_.inner + channel_;
      layer_.readout[at] = readout;
      scratch.gated[at] = make_float2(gated, weight_);
      const float squares = warp_sum(__fmul_rn(gated, gated));
      if (lane_id() == 0) scratch.squares[static_cast<uint64_t>(at) / kWarp] = squares;
    }
  }

 private:
  static constexpr int kRowsAtOnce = kHeadThreads / kCoreHeadDim;
  static constexpr int kRowsEach = kMaxDraftRows / kRowsAtOnce;

  __device__ static int row(int i) {
    return i * kRowsAtOnce + static_cast<int>(threadIdx.x / kCoreHeadDim);
  }

  const MambaLayer& layer_;
  int p_ = static_cast<int>(threadIdx.x % kCoreHeadDim);
  int64_t channel_;
  float skip_;
  float weight_;
  wc_bf16 gates_[kRowsEach];
};

/// xbc, ssm_out and readout, with the state held in registers across the rows. Each head repeats
/// the convolution of its group's B and C, which saves a launch.
///
/// Layout:    kAligned says that both SSM states are 16-byte aligned; it changes no bit. conv_state
///            is only read, since other heads need it too.
/// Launch:    one block of kHeadThreads for each head.
/// Threads:   all reach both barriers.
/// Edges:     a selector out of range reads no state and gives NaN.
/// Reference: reference::mamba2_verify
template <bool kAligned>
__global__ void __launch_bounds__(kHeadThreads, 1)
    advance_core_heads(const MambaLayer layer, CoreScratch scratch) {
  __shared__ HeadShared shared;
  const int32_t slot = *layer.selector;
  const int64_t head = blockIdx.x;
  const int64_t first = head * kCoreState * kCoreHeadDim;
  const HeadReadout readout(layer, head);
  HeadPreparation preparation(layer, head);
  StatePatch<kAligned> patch;
  if (layer.has_slot(slot)) {
    preparation.load_history(slot);
    patch.load(layer.ssm_state + slot * layer.slot_size + first);
  } else {
    patch.fill_with_nan();
  }
  preparation.compute(shared, scratch.histories);
  __syncthreads();
#pragma unroll 1
  for (int row = 0; row < static_cast<int>(layer.rows); ++row) {
    patch.advance(shared, row);
    patch.store(layer.ssm_out + row * layer.slot_size + first);
  }
  __syncthreads();
  readout.store(shared, scratch);
}

}  // namespace warpcheck::kernels
