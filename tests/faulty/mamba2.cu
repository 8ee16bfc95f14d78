#include "tests/faulty/fault.cuh"
#include "tests/plain/mamba2.cuh"

namespace faulty {
namespace {

/// The plain steps, with `wrong` in place of `right`.
void verify_with(const Verify& p, cudaStream_t stream, VerifyStep right, VerifyStep wrong) {
  for (const VerifyStep step : kVerifySteps) (step == right ? wrong : step)(p, stream);
}

void save_eight_windows(const Verify& p, cudaStream_t stream) {
  Verify first_rows = p;
  if (p.rows > 8) first_rows.rows = 8;
  save_windows(first_rows, stream);
}

void discretise_with_residue(const Verify& p, cudaStream_t stream) {
  discretise(p, stream);
  for_each(p.rows * p.heads, stream, [=] __device__(int64_t k) {
    const float a = p.a[k % p.heads];
    const float exponent = __fmul_rn(a, p.dt[k]);
    if (exponent < -16 && isfinite(exponent)) p.decay[k] *= expf(fmaf(a, p.dt[k], -exponent));
  });
}

void read_one_row_forwards(const Verify& p, cudaStream_t stream) {
  if (p.rows > 1) return read_out(p, stream);
  for_each(p.inner, stream, [=] __device__(int64_t column) {
    p.read_out(0, column, p.group_of(column / p.head_dim),
               [&](int64_t k) { return p.state - 1 - k; });
  });
}

void read_out_interleaved(const Verify& p, cudaStream_t stream) {
  for_each(p.rows, p.inner, stream, [=] __device__(int64_t row, int64_t column) {
    p.read_out(row, column, column / p.head_dim % p.groups, [](int64_t k) { return k; });
  });
}

}  // namespace

/// The loop that saves the convolution's windows is unrolled for eight rows, so a later snapshot is
/// never written. Trigger: rows >= 9, and poison in the outputs.
FAULT(snapshot_unwritten, mamba2_verify) {
  verify_with(Verify(p, scratch), stream, save_windows, save_eight_windows);
}

/// A steep decay is refined by the exponential of its exponent's rounding error. That error may be
/// positive, and overflows exp to give 0 * inf. Trigger: a * dt below about -2e9.
FAULT(decay_overflows, mamba2_verify) {
  verify_with(Verify(p, scratch), stream, discretise, discretise_with_residue);
}

/// The path for one row sums its readout in another order. Each result is within its bound.
/// Trigger: the same tokens in calls of one row and of several, compared bit for bit.
FAULT(readout_order_follows_rows, mamba2_verify) {
  verify_with(Verify(p, scratch), stream, read_out, read_one_row_forwards);
}

/// The readout takes a head's group as head modulo groups. Trigger: 1 < groups < heads.
FAULT(groups_interleaved, mamba2_verify) {
  verify_with(Verify(p, scratch), stream, read_out, read_out_interleaved);
}

/// The new windows are saved before the convolution has read the old one. Trigger: conv_out is
/// conv_state, and the selected slot is among those written.
FAULT(overwrites_needed_input, mamba2_verify) {
  const Verify call(p, scratch);
  save_windows(call, stream);
  verify_with(call, stream, save_windows, [](const Verify&, cudaStream_t) {});
}

/// Selector -1 counts from the end, and the NaN that answers it lands on the last slot too.
/// Trigger: that selector, slots > rows, and the trailing slots compared.
FAULT(minus_one_hits_last_slot, mamba2_verify) {
  run(p, scratch, stream);
  const Verify call(p, scratch);
  for_each(call.slot_size, stream, [=] __device__(int64_t k) {
    if (*call.selector == -1) call.ssm_out[(call.slots - 1) * call.slot_size + k] = NAN;
  });
}

}  // namespace faulty
