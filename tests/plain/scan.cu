#include "tests/plain/scan.cuh"

namespace plain {
namespace {

/// What the four whole-sequence operators have in common.
template <typename Args>
Inspection inspect_scan(const Args& p, bool others_present) {
  return {.valid = natural(p.n, p.steps, p.hidden, p.state),
          .present = others_present && given(p.a, p.n, p.steps, p.state) &&
                     given(p.b, p.n, p.steps, p.state) && given(p.w, p.hidden, p.state),
          .core = p.steps >= 1 && p.steps <= kMaxSteps && p.state <= kMaxState};
}

template <typename Args>
Inspection inspect_scan_backward(const Args& p) {
  Inspection call = inspect_scan(
      p, given(p.d_y, p.n, upstream_steps(p), p.hidden) && given(p.d_a, p.n, p.steps, p.state) &&
             given(p.d_b, p.n, p.steps, p.state) && given(p.d_w, p.hidden, p.state) &&
             given(p.d_residual, p.n, p.hidden));
  call.scratch_floats = elements(p.n, p.hidden, p.state) * (elements(2, p.steps) + 1);
  return call;
}

template <typename Args>
void run_scan_backward(const Args& p, float* scratch, cudaStream_t stream) {
  scan_backward(p, scratch, stream, [=] __device__(int64_t i, int64_t j, int64_t s, Shares shares) {
    Trace trace;
    record(p, i, j, s, trace);
    store(p, i, j, s, trace, shares);
  });
}

}  // namespace

Inspection inspect(const wc_scan_fwd_args& p) {
  return inspect_scan(p, given(p.residual, p.n, p.hidden) && given(p.y, p.n, p.hidden));
}

void run(const wc_scan_fwd_args& p, float*, cudaStream_t stream) {
  scan_to_end(p, stream, Sigmoid{});
}

Inspection inspect(const wc_scan_seq_fwd_args& p) {
  return inspect_scan(p, given(p.residual, p.n, p.hidden) && given(p.y, p.n, p.steps, p.hidden));
}

void run(const wc_scan_seq_fwd_args& p, float*, cudaStream_t stream) {
  for_each(p.n, p.hidden, stream, [=] __device__(int64_t i, int64_t j) {
    float x[kMaxState] = {};
    for (int64_t t = 0; t < p.steps; ++t) {
      float y = p.residual[i * p.hidden + j];
      for (int64_t s = 0; s < p.state; ++s) {
        const int64_t at = step_offset(p, i, t, s);
        x[s] = sigmoid(p.a[at]) * x[s] + p.b[at];
        y += p.w[j * p.state + s] * x[s];
      }
      p.y[(i * p.steps + t) * p.hidden + j] = y;
    }
  });
}

Inspection inspect(const wc_scan_bwd_args& p) { return inspect_scan_backward(p); }

void run(const wc_scan_bwd_args& p, float* scratch, cudaStream_t stream) {
  run_scan_backward(p, scratch, stream);
}

Inspection inspect(const wc_scan_seq_bwd_args& p) { return inspect_scan_backward(p); }

void run(const wc_scan_seq_bwd_args& p, float* scratch, cudaStream_t stream) {
  run_scan_backward(p, scratch, stream);
}

Inspection inspect(const wc_scan_step_args& p) {
  return {.valid = natural(p.n, p.hidden, p.state),
          .present = given(p.a, p.n, p.state) && given(p.b, p.n, p.state) &&
                     given(p.w, p.hidden, p.state) && given(p.residual, p.n, p.hidden) &&
                     given(p.x, p.n, p.hidden, p.state) && given(p.y, p.n, p.hidden),
          .core = p.state <= kMaxState};
}

void run(const wc_scan_step_args& p, float*, cudaStream_t stream) {
  scan_one_step(p, stream, Sigmoid{});
}

}  // namespace plain
