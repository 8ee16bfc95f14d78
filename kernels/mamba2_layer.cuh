// The layout and the per-token arithmetic of mamba2_verify. Every rounding is spelled out, so that
// a token gets the same bits in whichever row, kernel or unrolled copy it is computed.
#pragma once

#include "activations.cuh"
#include "bf16.cuh"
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
  int64_t heads_per_group;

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
    return inner + head / heads_per_group * state;
  }
  __device__ int64_t c_offset() const { return groups * state; }

  __device__ TimeStep time_step(int row, int64_t head) const {
    const float raw = from_bf16(proj[row * proj_width + inner + channels + head]);
    const float rate = a[head];
    const float dt = at_least(softplus(raw + dt_bias[head]), dt_min);
    return {.dt = dt, .decay = expf(__fmul_rn(rate, dt))};
  }

  /// Convolves one channel from `slot` on, and calls emit(row, xbc, the three newest inputs) for
  /// each row. The old state is read before the first call, so `emit` may overwrite it. Without
  /// such a slot everything is NaN.
  template <typename Emit>
  __device__ void convolve(int64_t channel, int32_t slot, Emit emit) const {
    const int row_count = static_cast<int>(rows);
    float taps[kConvTaps];
#pragma unroll
    for (int i = 0; i < kConvTaps; ++i) taps[i] = from_bf16(conv_weight[channel * kConvTaps + i]);
    const float bias = from_bf16(conv_bias[channel]);
    wc_bf16 inputs[kConvHistory + kMaxDraftRows];
#pragma unroll
    for (int row = 0; row < kMaxDraftRows; ++row) {
      if (row < row_count) inputs[kConvHistory + row] = proj[row * proj_width + inner + channel];
    }
    const bool known = has_slot(slot);
#pragma unroll
    for (int i = 0; i < kConvHistory; ++i) {
      inputs[i] = known ? conv_state[(slot * channels + channel) * kConvHistory + i] : kBf16Nan;
    }
#pragma unroll
    for (int row = 0; row < kMaxDraftRows; ++row) {
      if (row >= row_count) break;
      if (!known) inputs[kConvHistory + row] = kBf16Nan;
      float sum = bias;
#pragma unroll
      for (int i = 0; i < kConvTaps; ++i) sum = fmaf(taps[i], from_bf16(inputs[row + i]), sum);
      emit(row, to_bf16(silu(sum)), &inputs[row + 1]);
    }
  }

  /// Writes xbc and the first `rows` slots of conv_out, with one thread for each channel.
  __device__ void convolve_all() const {
    const int32_t slot = *selector;
    for (int64_t channel = grid_thread(); channel < channels; channel += grid_threads()) {
      convolve(channel, slot, [&](int row, wc_bf16 activated, const wc_bf16* newest) {
        const int64_t at = row * channels + channel;
        xbc[at] = activated;
#pragma unroll
        for (int i = 0; i < kConvHistory; ++i) conv_out[at * kConvHistory + i] = newest[i];
      });
    }
  }
};

}  // namespace warpcheck::kernels
