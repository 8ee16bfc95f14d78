// One thread for each sample i and hidden channel j, which reruns the recurrence for itself.
#pragma once

#include "tests/plain/reduce.cuh"

namespace plain {

constexpr int64_t kMaxSteps = 96;
constexpr int64_t kMaxState = 32;

struct Sigmoid {
  __device__ float operator()(float z) const { return sigmoid(z); }
};

/// The offset of [i,t,s] in a and b.
template <typename Args>
__device__ int64_t step_offset(const Args& p, int64_t i, int64_t t, int64_t s) {
  return (i * p.steps + t) * p.state + s;
}

template <typename Gate>
void scan_to_end(const wc_scan_fwd_args& p, cudaStream_t stream, Gate gate) {
  for_each(p.n, p.hidden, stream, [=] __device__(int64_t i, int64_t j) {
    p.y[i * p.hidden + j] = p.residual[i * p.hidden + j] + sum(p.state, [&](int64_t s) {
                              float x = 0;
                              for (int64_t t = 0; t < p.steps; ++t) {
                                const int64_t at = step_offset(p, i, t, s);
                                x = gate(p.a[at]) * x + p.b[at];
                              }
                              return p.w[j * p.state + s] * x;
                            });
  });
}

template <typename Gate>
void scan_one_step(const wc_scan_step_args& p, cudaStream_t stream, Gate gate) {
  for_each(p.n, p.hidden, stream, [=] __device__(int64_t i, int64_t j) {
    float* x = p.x + (i * p.hidden + j) * p.state;
    float y = p.residual[i * p.hidden + j];
    for (int64_t s = 0; s < p.state; ++s) {
      x[s] = gate(p.a[i * p.state + s]) * x[s] + p.b[i * p.state + s];
      y += p.w[j * p.state + s] * x[s];
    }
    p.y[i * p.hidden + j] = y;
  });
}

/// One state variable over time, as one hidden channel sees it.
struct Trace {
  float gate[kMaxSteps];
  float x[kMaxSteps + 1];    ///< x[t] is the state before step t.
  float adjoint[kMaxSteps];  ///< The gradient of this channel's loss in the state after step t.
  float d_w;
};

__device__ inline void run_backward(const wc_scan_bwd_args& p, int64_t i, int64_t j, int64_t s,
                                    Trace& trace) {
  const float d_y = p.d_y[i * p.hidden + j];
  float adjoint = d_y * p.w[j * p.state + s];
  for (int64_t t = p.steps - 1; t >= 0; --t) {
    trace.adjoint[t] = adjoint;
    adjoint *= trace.gate[t];
  }
  trace.d_w = d_y * trace.x[p.steps];
}

__device__ inline void run_backward(const wc_scan_seq_bwd_args& p, int64_t i, int64_t j, int64_t s,
                                    Trace& trace) {
  float carried = 0;
  trace.d_w = 0;
  for (int64_t t = p.steps - 1; t >= 0; --t) {
    const float d_y = p.d_y[(i * p.steps + t) * p.hidden + j];
    trace.adjoint[t] = carried + d_y * p.w[j * p.state + s];
    carried = trace.adjoint[t] * trace.gate[t];
    trace.d_w += d_y * trace.x[t + 1];
  }
}

template <typename Args>
__device__ void record(const Args& p, int64_t i, int64_t j, int64_t s, Trace& trace) {
  trace.x[0] = 0;
  for (int64_t t = 0; t < p.steps; ++t) {
    const int64_t at = step_offset(p, i, t, s);
    trace.gate[t] = sigmoid(p.a[at]);
    trace.x[t + 1] = trace.gate[t] * trace.x[t] + p.b[at];
  }
  run_backward(p, i, j, s, trace);
}

/// Each channel's share of the gradients, in scratch.
struct Shares {
  float* d_a;  ///< [n,hidden,steps,state]
  float* d_b;  ///< [n,hidden,steps,state]
  float* d_w;  ///< [n,hidden,state]
};

template <typename Args>
Shares shares_in(const Args& p, float* scratch) {
  const std::size_t size = elements(p.n, p.hidden, p.steps, p.state);
  return {scratch, scratch + size, scratch + 2 * size};
}

template <typename Args>
__device__ void store(const Args& p, int64_t i, int64_t j, int64_t s, const Trace& trace,
                      const Shares& shares) {
  const int64_t channel = i * p.hidden + j;
  for (int64_t t = 0; t < p.steps; ++t) {
    const int64_t at = step_offset(p, channel, t, s);
    shares.d_a[at] = trace.adjoint[t] * trace.x[t] * (trace.gate[t] * (1.0f - trace.gate[t]));
    shares.d_b[at] = trace.adjoint[t];
  }
  shares.d_w[channel * p.state + s] = trace.d_w;
}

inline int64_t upstream_steps(const wc_scan_bwd_args&) { return 1; }
inline int64_t upstream_steps(const wc_scan_seq_bwd_args& p) { return p.steps; }

/// Runs share(i, j, s, shares), which stores one trace, for every trace. Then adds the shares up.
template <typename Args, typename Share>
void scan_backward(const Args& p, float* scratch, cudaStream_t stream, Share share) {
  const Shares shares = shares_in(p, scratch);
  for_each(p.n, p.hidden, stream, [=] __device__(int64_t i, int64_t j) {
    for (int64_t s = 0; s < p.state; ++s) share(i, j, s, shares);
  });
  sum_axis(shares.d_a, p.d_a, p.n, p.hidden, p.steps * p.state, stream);
  sum_axis(shares.d_b, p.d_b, p.n, p.hidden, p.steps * p.state, stream);
  sum_axis(shares.d_w, p.d_w, 1, p.n, p.hidden * p.state, stream);
  sum_axis(p.d_y, p.d_residual, p.n, upstream_steps(p), p.hidden, stream);
}

}  // namespace plain
