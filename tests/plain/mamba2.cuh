#pragma once

#include "tests/plain/inference.cuh"

namespace plain {

/// One call of mamba2_verify, with its derived sizes and its scratch.
struct Verify : wc_mamba2_verify_args {
  static constexpr int64_t kWindow = 3;

  int64_t inner, channels, proj_width, slot_size;
  float* dt;     ///< [rows,heads]
  float* decay;  ///< [rows,heads]

  Verify(const wc_mamba2_verify_args& p, float* scratch)
      : wc_mamba2_verify_args(p),
        inner(heads * head_dim),
        channels(inner + 2 * groups * state),
        proj_width(inner + channels + heads),
        slot_size(inner * state),
        dt(scratch),
        decay(scratch + rows * heads) {}

  __device__ bool selects() const { return *selector >= 0 && *selector < slots; }
  __device__ int64_t group_of(int64_t head) const { return head / (heads / groups); }

  /// The convolution's input at a row; rows -3 to -1 lie in the selected slot.
  __device__ wc_bf16 conv_input(int64_t row, int64_t channel) const {
    if (row >= 0) return proj[row * proj_width + inner + channel];
    return conv_state[(*selector * channels + channel) * kWindow + kWindow + row];
  }

  /// The three parts of xbc.
  __device__ float x(int64_t row, int64_t column) const {
    return widen(xbc[row * channels + column]);
  }
  __device__ float b(int64_t row, int64_t group, int64_t n) const {
    return x(row, inner + group * state + n);
  }
  __device__ float c(int64_t row, int64_t group, int64_t n) const {
    return b(row, groups + group, n);
  }

  /// Adds up one element of readout, term by term: n = nth(0), nth(1) and so on.
  template <typename Order>
  __device__ void read_out(int64_t row, int64_t column, int64_t group, Order nth) const {
    const int64_t head = column / head_dim;
    const float* s = ssm_out + row * slot_size + head * state * head_dim + column % head_dim;
    readout[row * inner + column] = skip[head] * x(row, column) + sum(state, [&](int64_t k) {
                                      return c(row, group, nth(k)) * s[nth(k) * head_dim];
                                    });
  }
};

/// The steps of a call, in order. Either state may be updated in place, so convolve comes before
/// save_windows, and a thread that writes state has first read what it needs of the selected slot.
void convolve(const Verify& p, cudaStream_t stream);
void save_windows(const Verify& p, cudaStream_t stream);
void discretise(const Verify& p, cudaStream_t stream);
void advance_states(const Verify& p, cudaStream_t stream);
void read_out(const Verify& p, cudaStream_t stream);
void normalise(const Verify& p, cudaStream_t stream);
void keep_trailing_slots(const Verify& p, cudaStream_t stream);

using VerifyStep = void (*)(const Verify&, cudaStream_t);
inline constexpr VerifyStep kVerifySteps[] = {
    convolve, save_windows, discretise, advance_states, read_out, normalise, keep_trailing_slots};

}  // namespace plain
