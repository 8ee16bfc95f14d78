#include "tests/plain/market.cuh"

namespace plain {
namespace {

bool is_slot(int64_t slot, int64_t slots) { return slot >= 0 && slot < slots; }

__device__ float horizon_rate(const wc_horizon_update_args& p, float gap) {
  if (p.variance_slot < 0) return 0.01f;
  const float noise = at_least(p.signals[p.variance_slot], 0.0f) + 1e-8f;
  return clamp(square(gap) * reciprocal(square(gap) + noise), 0.01f, 0.5f);
}

}  // namespace

Inspection inspect(const wc_backtest_pnl_args& p) {
  return {.valid = natural(p.samples, p.sweeps),
          .present = given(p.probs, p.samples) && given(p.price_start, p.samples) &&
                     given(p.price_end, p.samples) && given(p.thresholds, p.sweeps) &&
                     given(p.pnl, p.sweeps, p.samples) && given(p.traded, p.sweeps, p.samples)};
}

void run(const wc_backtest_pnl_args& p, float*, cudaStream_t stream) {
  for_each(p.sweeps, p.samples, stream, [=] __device__(int64_t sweep, int64_t sample) {
    settle(p, sample, confidence(p, sample) > p.thresholds[sweep], sweep * p.samples + sample);
  });
}

Inspection inspect(const wc_sign_label_args& p) {
  return {.valid = natural(p.count, p.bar_count) && is_slot(p.horizon_slot, p.slots),
          .present = given(p.bars, p.bar_count) && given(p.bar_index, p.count) &&
                     given(p.signals) && given(p.labels, p.count)};
}

void run(const wc_sign_label_args& p, float*, cudaStream_t stream) {
  for_each(p.count, stream, [=] __device__(int64_t k) {
    p.labels[k] = label_of(p, p.bar_index[k], rintf(clamped_horizon(p)));
  });
}

Inspection inspect(const wc_horizon_update_args& p) {
  const bool in_range = is_slot(p.horizon_slot, p.slots) && is_slot(p.target_slot, p.slots) &&
                        (p.variance_slot == -1 || is_slot(p.variance_slot, p.slots));
  const bool distinct = p.horizon_slot != p.target_slot && p.horizon_slot != p.variance_slot &&
                        p.target_slot != p.variance_slot;
  return {.valid = in_range && distinct && p.low <= p.high, .present = given(p.signals)};
}

void run(const wc_horizon_update_args& p, float*, cudaStream_t stream) {
  for_each(1, stream, [=] __device__(int64_t) {
    const float target = p.signals[p.target_slot];
    if (!(target > 0)) return;
    const float goal = clamp(target, p.low, p.high);
    float& h = p.signals[p.horizon_slot];
    h = h == p.sentinel ? goal : clamp(blend(h, goal, horizon_rate(p, goal - h)), p.low, p.high);
  });
}

Inspection inspect(const wc_rms_ema_args& p) {
  return {
      .valid = natural(p.rows, p.cols) && is_slot(p.slot, p.slots) && p.alpha >= 0 && p.alpha <= 1,
      .present = given(p.x, p.rows, p.cols) && given(p.signals),
      .scratch_floats = elements(chunk_count(elements(p.rows, p.cols)))};
}

void run(const wc_rms_ema_args& p, float* scratch, cudaStream_t stream) {
  const int64_t count = p.rows * p.cols;
  if (count == 0) return;
  sum_squares_by_chunk(p.x, count, scratch, stream);
  for_each(1, stream, [=] __device__(int64_t) {
    track_rms(p, sqrtf(sum_of(scratch, chunk_count(count)) * reciprocal(count)));
  });
}

}  // namespace plain
