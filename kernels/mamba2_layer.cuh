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

/// One channel's convolution, which takes in a token at a time.
class ConvWindow {
 public:
  /// Until load_history, every result is NaN.
  __device__ ConvWindow(const MambaLayer& layer, int64_t channel)
      : bias_(layer.conv_bias[channel]) {
#pragma unroll
    for (int i = 0; i < kConvTaps; ++i) taps_[i] = layer.conv_weight[channel * kConvTaps + i];
  }

  __device__ void load_history(const MambaLayer& layer, int64_t channel, int32_t slot) {
    const wc_bf16* history = layer.conv_state + (slot * layer.channels + channel) * kConvHistory;
#pragma unroll
    for (int i = 0; i < kConvHistory; ++i) history_[i] = history[i];
    has_history_ = true;
  }

  /// Gives the channel's element of xbc, and writes its history after this token to `saved`,
  /// unless that is null.
  __device__ wc_bf16 advance(wc_bf16 input, wc_bf16* saved) {
    if (!has_history_) input = kBf16Nan;
    float sum = from_bf16(bias_);
#pragma unroll
    for (int i = 0; i < kConvHistory; ++i) {
      sum = fmaf(from_bf16(taps_[i]), from_bf16(history_[i]), sum);
      history_[i] = i + 1 < kConvHistory ? history_[i + 1] : input;
    }
    sum = fmaf(from_bf16(taps_[kConvHistory]), from_bf16(input), sum);
    if (saved != nullptr) {
#pragma unroll
      for (int i = 0; i < kConvHistory; ++i) saved[i] = history_[i];
    }
    return to_bf16(silu(sum));
  }

 private:
  wc_bf16 taps_[kConvTaps];
  wc_bf16 bias_;
  wc_bf16 history_[kConvHistory] = {kBf16Nan, kBf16Nan, kBf16Nan};
  bool has_history_ = false;
};

}  // namespace warpcheck::kernels
