#include "tests/plain/mamba2.cuh"

namespace plain {
namespace {

__device__ float softplus(float z) { return at_least(z, 0.0f) + log1pf(expf(-fabsf(z))); }

template <typename Element>
void copy_range(const Element* from, Element* to, int64_t begin, int64_t end, cudaStream_t stream) {
  if (from == to) return;
  for_each(end - begin, stream, [=] __device__(int64_t k) { to[begin + k] = from[begin + k]; });
}

}  // namespace

void convolve(const Verify& p, cudaStream_t stream) {
  for_each(p.rows, p.channels, stream, [=] __device__(int64_t row, int64_t channel) {
    constexpr int64_t kTaps = Verify::kWindow + 1;
    const auto tap = [&](int64_t k) {
      return widen(p.conv_weight[channel * kTaps + k]) *
             widen(p.conv_input(row - Verify::kWindow + k, channel));
    };
    p.xbc[row * p.channels + channel] =
        p.selects() ? to_bf16(silu(sum(kTaps, tap) + widen(p.conv_bias[channel]))) : kBf16Nan;
  });
}

void save_windows(const Verify& p, cudaStream_t stream) {
  for_each(p.channels, stream, [=] __device__(int64_t channel) {
    const auto input = [&](int64_t row) {
      return p.selects() ? p.conv_input(row, channel) : kBf16Nan;
    };
    wc_bf16 older = input(-2);
    wc_bf16 old = input(-1);
    for (int64_t row = 0; row < p.rows; ++row) {
      wc_bf16* window = p.conv_out + (row * p.channels + channel) * Verify::kWindow;
      window[0] = older;
      window[1] = older = old;
      window[2] = old = input(row);
    }
  });
}

void discretise(const Verify& p, cudaStream_t stream) {
  for_each(p.rows, p.heads, stream, [=] __device__(int64_t row, int64_t head) {
    const float raw = widen(p.proj[row * p.proj_width + p.inner + p.channels + head]);
    const float dt = at_least(softplus(raw + p.dt_bias[head]), p.dt_min);
    p.dt[row * p.heads + head] = dt;
    p.decay[row * p.heads + head] = expf(p.a[head] * dt);
  });
}

void advance_states(const Verify& p, cudaStream_t stream) {
  for_each(p.slot_size, stream, [=] __device__(int64_t at) {
    const int64_t head = at / (p.state * p.head_dim);
    const int64_t n = at / p.head_dim % p.state;
    const int64_t column = head * p.head_dim + at % p.head_dim;
    float s = p.selects() ? p.ssm_state[*p.selector * p.slot_size + at] : NAN;
    for (int64_t row = 0; row < p.rows; ++row) {
      const float input =
          p.dt[row * p.heads + head] * p.x(row, column) * p.b(row, p.group_of(head), n);
      // Spelled out, so that no unrolling can fuse one row differently from another.
      s = fmaf(p.decay[row * p.heads + head], s, input);
      p.ssm_out[row * p.slot_size + at] = s;
    }
  });
}

void read_out(const Verify& p, cudaStream_t stream) {
  for_each(p.rows, p.inner, stream, [=] __device__(int64_t row, int64_t column) {
    p.read_out(row, column, p.group_of(column / p.head_dim), [](int64_t k) { return k; });
  });
}

void normalise(const Verify& p, cudaStream_t stream) {
  run(wc_gated_rms_norm_args{p.proj, p.readout, p.norm_weight, p.y, p.rows, p.inner, p.groups,
                             p.proj_width, p.epsilon},
      nullptr, stream);
}

void keep_trailing_slots(const Verify& p, cudaStream_t stream) {
  const int64_t windows = p.channels * Verify::kWindow;
  copy_range(p.conv_state, p.conv_out, p.rows * windows, p.slots * windows, stream);
  copy_range(p.ssm_state, p.ssm_out, p.rows * p.slot_size, p.slots * p.slot_size, stream);
}

Inspection inspect(const wc_mamba2_verify_args& p) {
  const bool sizes_valid = p.rows >= 1 && p.rows <= 16 && p.slots >= p.rows && p.heads >= 1 &&
                           p.groups >= 1 && p.heads % p.groups == 0 && p.head_dim >= 1 &&
                           p.state >= 1;
  return {.valid = sizes_valid && p.epsilon > 0 && is_finite(p.epsilon) && p.dt_min >= 0 &&
                   is_finite(p.dt_min),
          .present = given(p.proj) && given(p.conv_state) && given(p.ssm_state) &&
                     given(p.conv_weight) && given(p.conv_bias) && given(p.dt_bias) && given(p.a) &&
                     given(p.skip) && given(p.norm_weight) && given(p.selector) && given(p.y) &&
                     given(p.conv_out) && given(p.ssm_out) && given(p.xbc) && given(p.readout),
          .core = p.head_dim == 64 && p.state == 128,
          .scratch_floats = elements(2, p.rows, p.heads)};
}

void run(const wc_mamba2_verify_args& p, float* scratch, cudaStream_t stream) {
  for (const VerifyStep step : kVerifySteps) step(Verify(p, scratch), stream);
}

}  // namespace plain
