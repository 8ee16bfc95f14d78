// The layout and the per-token arithmetic of mamba2_verify. Every rounding is spelled out, so that
// a token gets the same bits in whichever row, kernel or unrolled copy it is computed.
#pragma once

#include "activations.cuh"
#include "bf16.cuh"
#include "divisor.cuh"
#include "grid.cuh"

namespace warpcheck::kernels {

constexpr int kMaxDraftRows = 16;
constexpr int kConvTaps = 4;
constexpr int kConvHistory = kConvTaps - 1;

/// How one head's state moves at one token.
struct TimeStep {
  float dt;
  float decay;

  __device__ float drive(float x) const { return __fmul_rn(dt, x); }

  __device__ float advance(float state, float drive, float b) const {
    return fmaf(decay, state, __fmul_rn(drive, b));
  }
};

struct MambaLayer : wc_mamba2_verify_args {
  int64_t inner;
  int64_t channels;
  int64_t proj_width;
  int64_t slot_size;  ///< Of the SSM state.
  Divisor heads_per_group;

  /// The sizes are valid.
  explicit MambaLayer(const wc_mamba2_verify_args& args)
      : wc_mamba2_verify_args(args),
        inner(heads * head_dim),
        channels(inner + 2 * groups * state),
        proj_width(inner + channels + heads),
        slot_size(inner * state),
        heads_per_group(heads / groups) {}

  __device__ bool has_slot(int32_t slot) const { return slot >= 0 && slot < slots; }

  /// The first channel of a head's B. Its C lies c_offset() further on.
  __device__ int64_t b_channel(int64_t head) const {
    return inner + heads_per_group.divide(head).quotient * state;
  }
  __device__ int64_t c_offset() const { return groups * state; }
};

/// What a head's TimeStep at one row is made from.
struct TimeInputs {
  wc_bf16 raw;
  float bias;
  float rate;

  __device__ void load(const MambaLayer& layer, int row, int64_t head) {
    raw = layer.proj[row * layer.proj_width + layer.inner + layer.channels + head];
    bias = layer.dt_bias[head];
    rate = layer.a[head];
  }

  __device__ TimeStep step(float dt_min) const {
    const float dt = at_least(softplus(from_bf16(raw) + bias), dt_min);
    return {.dt = dt, .decay = expf(__fmul_rn(rate, dt))};
  }
};

/// One channel's convolution weights.
struct ConvFilter {
  wc_bf16 taps[kConvTaps];
  wc_bf16 bias;

  __device__ void load(const MambaLayer& layer, int64_t channel) {
#pragma unroll
    for (int i = 0; i < kConvTaps; ++i) taps[i] = layer.conv_weight[channel * kConvTaps + i];
    bias = layer.conv_bias[channel];
  }
};

/// One channel's inputs, oldest first: those of the selected slot, then one for each row. Until a
/// slot's are loaded, every result is NaN.
struct ConvInputs {
  wc_bf16 values[kConvHistory + kMaxDraftRows];
  bool has_history = false;

  // Only the history is preset: presetting the rows makes the compiler wait for their loads.
  __device__ ConvInputs() {
#pragma unroll
    for (int i = 0; i < kConvHistory; ++i) values[i] = kBf16Nan;
  }

  __device__ void load_rows(const MambaLayer& layer, int64_t channel) {
    const int rows = static_cast<int>(layer.rows);
    const wc_bf16* input = layer.proj + layer.inner + channel;
#pragma unroll
    for (int row = 0; row < kMaxDraftRows; ++row, input += layer.proj_width) {
      if (row >= rows) break;
      values[kConvHistory + row] = *input;
    }
  }

  __device__ void load_history(const MambaLayer& layer, int64_t channel, int32_t slot) {
    const wc_bf16* history = layer.conv_state + (slot * layer.channels + channel) * kConvHistory;
#pragma unroll
    for (int i = 0; i < kConvHistory; ++i) values[i] = history[i];
    has_history = true;
  }

  __device__ void load(const MambaLayer& layer, int64_t channel) {
    const int32_t slot = *layer.selector;
    load_rows(layer, channel);
    if (layer.has_slot(slot)) load_history(layer, channel, slot);
  }

  /// Calls emit(row, the channel's element of xbc) for each row.
  template <typename Emit>
  __device__ void convolve(const ConvFilter& filter, int rows, Emit emit) const {
#pragma unroll
    for (int row = 0; row < kMaxDraftRows; ++row) {
      if (row >= rows) break;
      float sum = has_history ? from_bf16(filter.bias) : NAN;
#pragma unroll
      for (int i = 0; i < kConvTaps; ++i) {
        sum = fmaf(from_bf16(filter.taps[i]), from_bf16(values[row + i]), sum);
      }
      emit(row, to_bf16(silu(sum)));
    }
  }

  /// Writes the channel in the first `rows` slots of conv_out.
  __device__ void save(const MambaLayer& layer, int64_t channel) const {
    const int rows = static_cast<int>(layer.rows);
    wc_bf16* history = layer.conv_out + channel * kConvHistory;
#pragma unroll
    for (int row = 0; row < kMaxDraftRows; ++row, history += layer.channels * kConvHistory) {
      if (row >= rows) break;
#pragma unroll
      for (int i = 0; i < kConvHistory; ++i)
        history[i] = has_history ? values[row + 1 + i] : kBf16Nan;
    }
  }
};

}  // namespace warpcheck::kernels
