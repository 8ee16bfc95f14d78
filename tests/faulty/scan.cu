#include "tests/faulty/fault.cuh"
#include "tests/plain/scan.cuh"

namespace faulty {
namespace {

struct SigmoidByTanh {
  __device__ float operator()(float z) const { return 0.5f + 0.5f * tanhf(0.5f * z); }
};

struct SigmoidByRatio {
  __device__ float operator()(float z) const { return expf(z) / (1.0f + expf(z)); }
};

/// The plain backward pass, with spoil(i, j, s, trace, shares) between recording and storing.
template <typename Args, typename Spoil>
void spoiled_backward(const Args& p, float* scratch, cudaStream_t stream, Spoil spoil) {
  scan_backward(p, scratch, stream, [=] __device__(int64_t i, int64_t j, int64_t s, Shares shares) {
    Trace trace;
    record(p, i, j, s, trace);
    spoil(i, j, s, trace, shares);
    store(p, i, j, s, trace, shares);
  });
}

}  // namespace

CORRECT(scan_fwd)
CORRECT(scan_bwd)
CORRECT(scan_seq_fwd)

/// The gate is 0.5 + 0.5 tanh(z / 2), which has an absolute error. Trigger: a gate near 0 whose
/// product is not drowned by the step's input.
FAULT(sigmoid_through_tanh, scan_fwd) { scan_to_end(p, stream, SigmoidByTanh{}); }

/// The gate is e^z / (1 + e^z), which is NaN once e^z overflows. Trigger: a > 88.8.
FAULT(sigmoid_overflows, scan_step) { scan_one_step(p, stream, SigmoidByRatio{}); }

/// The test for the core is off by one. Trigger: steps = 96.
FAULTY_ENTRY(declines_core_size, scan_fwd) {
  const auto decline =
      args != nullptr && args->steps == kMaxSteps && inspect(*args).valid && inspect(*args).present;
  return decline ? cudaErrorNotSupported : enter(args, workspace, stream);
}

/// d_a takes the state after the step, x[t], where x[t-1] belongs. Trigger: d_a compared at all;
/// the other three gradients are right.
FAULT(gradient_uses_next_state, scan_seq_bwd) {
  spoiled_backward(p, scratch, stream,
                   [=] __device__(int64_t, int64_t, int64_t, Trace& trace, Shares&) {
                     for (int64_t t = 0; t < p.steps; ++t) trace.x[t] = trace.x[t + 1];
                   });
}

/// The reverse scan reads the first step's upstream gradient at every step. Trigger: a d_y that
/// varies, which the gradient of a plain sum does not.
FAULT(upstream_read_once, scan_seq_bwd) {
  spoiled_backward(p, scratch, stream,
                   [=] __device__(int64_t i, int64_t j, int64_t s, Trace& trace, Shares&) {
                     const float fed = p.d_y[i * p.steps * p.hidden + j] * p.w[j * p.state + s];
                     trace.adjoint[p.steps - 1] = fed;
                     for (int64_t t = p.steps - 1; t > 0; --t) {
                       trace.adjoint[t - 1] = fed + trace.adjoint[t] * trace.gate[t];
                     }
                   });
}

/// A last chunk shorter than 32 steps hands no gradient to the chunk before it.
/// Trigger: steps > 32 and off a multiple of 32.
FAULT(short_chunk_loses_carry, scan_seq_bwd) {
  wc_scan_seq_bwd_args whole_chunks = p;
  whole_chunks.steps = p.steps / 32 * 32;
  spoiled_backward(p, scratch, stream,
                   [=] __device__(int64_t i, int64_t j, int64_t s, Trace& trace, Shares&) {
                     wc_scan_seq_bwd_args sample = whole_chunks;
                     sample.d_y += i * p.steps * p.hidden;
                     const float d_w = trace.d_w;
                     run_backward(sample, 0, j, s, trace);
                     trace.d_w = d_w;
                   });
}

/// d_w is added to what the output held. Trigger: an output that is not zeroed first.
FAULT(accumulates_into_output, scan_bwd) {
  spoiled_backward(p, scratch, stream,
                   [=] __device__(int64_t i, int64_t j, int64_t s, Trace& trace, Shares&) {
                     if (i == 0) trace.d_w += p.d_w[j * p.state + s];
                   });
}

/// A channel's offset in the scratch is an int. Trigger: n * hidden * steps * state > 2^31, where
/// every tensor is still small.
FAULT(scratch_offset_overflows, scan_bwd) {
  spoiled_backward(p, scratch, stream,
                   [=] __device__(int64_t i, int64_t j, int64_t, Trace&, Shares& shares) {
                     const int64_t offset = (i * p.hidden + j) * p.steps * p.state;
                     shares.d_a += static_cast<int32_t>(offset) - offset;
                   });
}

}  // namespace faulty
