#pragma once

#include "tests/plain/reduce.cuh"

namespace plain {

__device__ inline float confidence(const wc_backtest_pnl_args& p, int64_t sample) {
  return fabsf(p.probs[sample] - 0.5f);
}

/// Writes both outputs at offset `at`.
__device__ inline void settle(const wc_backtest_pnl_args& p, int64_t sample, bool traded,
                              int64_t at) {
  const float side = p.probs[sample] > 0.5f ? 1.0f : -1.0f;
  p.pnl[at] = traded ? side * (p.price_end[sample] - p.price_start[sample]) - p.cost : 0.0f;
  p.traded[at] = traded ? 1 : 0;
}

__device__ inline float clamped_horizon(const wc_sign_label_args& p) {
  return clamp(p.signals[p.horizon_slot], 1.0f, 240.0f);
}

/// `horizon` is a whole number or NaN.
__device__ inline int32_t label_of(const wc_sign_label_args& p, int64_t bar, float horizon) {
  constexpr int64_t kColumns = 6;
  constexpr int64_t kClose = 2;
  if (isnan(horizon) || bar < 0) return -1;
  const int64_t ahead = bar + static_cast<int64_t>(horizon);
  if (ahead >= p.bar_count) return -1;
  return p.bars[ahead * kColumns + kClose] > p.bars[bar * kColumns + kClose] ? 1 : 0;
}

__device__ inline void track_rms(const wc_rms_ema_args& p, float rms) {
  float& slot = p.signals[p.slot];
  slot = slot == 0 ? rms : blend(slot, rms, p.alpha);
}

}  // namespace plain
