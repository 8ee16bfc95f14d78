#include "tests/faulty/fault.cuh"
#include "tests/plain/market.cuh"

namespace faulty {

/// The output offset is an int. Trigger: sweeps * samples > 2^31.
FAULT(offset_goes_negative, backtest_pnl) {
  for_each(p.sweeps, p.samples, stream, [=] __device__(int64_t sweep, int64_t sample) {
    const auto at = static_cast<int32_t>(sweep * p.samples + sample);
    settle(p, sample, confidence(p, sample) > p.thresholds[sweep], at);
  });
}

/// The comparison is >=. Trigger: a confidence exactly at its threshold.
FAULT(trades_at_threshold, backtest_pnl) {
  for_each(p.sweeps, p.samples, stream, [=] __device__(int64_t sweep, int64_t sample) {
    settle(p, sample, confidence(p, sample) >= p.thresholds[sweep], sweep * p.samples + sample);
  });
}

/// The horizon rounds halves up, and not to even. Trigger: a horizon such as 2.5.
FAULT(horizon_rounds_half_up, sign_label) {
  for_each(p.count, stream, [=] __device__(int64_t k) {
    p.labels[k] = label_of(p, p.bar_index[k], floorf(clamped_horizon(p) + 0.5f));
  });
}

/// A variance slot of -1 counts from the end. Trigger: no variance slot, and a horizon that is not
/// the sentinel.
FAULT(absent_slot_wraps, horizon_update) {
  wc_horizon_update_args wrapped = p;
  if (p.variance_slot < 0) wrapped.variance_slot += p.slots;
  run(wrapped, scratch, stream);
}

/// An empty x counts as an RMS of 0, and pulls the slot down. Trigger: rows or cols = 0.
FAULT(empty_input_decays, rms_ema) {
  run(p, scratch, stream);
  if (p.rows * p.cols == 0) for_each(1, stream, [=] __device__(int64_t) { track_rms(p, 0.0f); });
}

}  // namespace faulty
