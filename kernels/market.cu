#include "activations.cuh"
#include "divisor.cuh"
#include "operator.cuh"
#include "pack.cuh"
#include "reduce.cuh"

namespace warpcheck::kernels {
namespace {

constexpr int64_t kSweepsPerThread = 32;

/// With d = probs - 0.5: where |d| > thresholds[k], traded = 1 and
/// pnl = (d > 0 ? 1 : -1) * (price_end - price_start) - cost; elsewhere both are 0.
///
/// Layout:    every row is aligned to kWidth elements.
/// Launch:    one thread for a pack of samples and kSweepsPerThread thresholds.
/// Edges:     a NaN on either side of the comparison does not trade.
/// Reference: reference::backtest_pnl
template <int kWidth>
__global__ void backtest_pnl(wc_backtest_pnl_args p, Divisor packs) {
  const auto [batch, pack] = packs.divide(grid_thread());
  const int64_t sample = pack * kWidth;
  const int64_t first = batch * kSweepsPerThread;
  if (first >= p.sweeps) return;
  const auto probs = load_pack<kWidth>(p.probs + sample);
  const auto start = load_pack<kWidth>(p.price_start + sample);
  const auto end = load_pack<kWidth>(p.price_end + sample);
  float confidence[kWidth];
  float profit[kWidth];
#pragma unroll
  for (int e = 0; e < kWidth; ++e) {
    const float edge = probs[e] - 0.5f;
    const float move = end[e] - start[e];
    confidence[e] = fabsf(edge);
    profit[e] = (edge > 0.0f ? move : -move) - p.cost;
  }
  const int64_t last = lesser(first + kSweepsPerThread, p.sweeps);
#pragma unroll 1
  for (int64_t sweep = first; sweep < last; ++sweep) {
    const float threshold = __ldg(p.thresholds + sweep);
    Pack<float, kWidth> pnl;
    Pack<int32_t, kWidth> traded;
#pragma unroll
    for (int e = 0; e < kWidth; ++e) {
      const bool trades = confidence[e] > threshold;
      pnl[e] = trades ? profit[e] : 0.0f;
      traded[e] = trades ? 1 : 0;
    }
    store_pack(p.pnl + sweep * p.samples + sample, pnl);
    store_pack(p.traded + sweep * p.samples + sample, traded);
  }
}

constexpr int64_t kBarFields = 6;
constexpr int64_t kCloseField = 2;
constexpr float kShortestHorizon = 1.0f;
constexpr float kLongestHorizon = 240.0f;
constexpr int32_t kNoLabel = -1;

/// labels[k] = close[t + H] > close[t], for t = bar_index[k] and the horizon H in its slot,
/// clamped and rounded to nearest even.
///
/// Launch:    one thread for each label.
/// Edges:     -1 if H is NaN or either bar is out of range.
/// Reference: reference::sign_label
__global__ void sign_label(wc_sign_label_args p) {
  const float horizon = clamp(p.signals[p.horizon_slot], kShortestHorizon, kLongestHorizon);
  const int ahead = __float2int_rn(horizon);
  const auto close = [&](int64_t bar) { return p.bars[bar * kBarFields + kCloseField]; };
  const int64_t k = grid_thread();
  if (k >= p.count) return;
  const int64_t bar = p.bar_index[k];
  int32_t label = kNoLabel;
  if (!isnan(horizon) && bar >= 0 && bar + ahead < p.bar_count) {
    label = close(bar + ahead) > close(bar) ? 1 : 0;
  }
  p.labels[k] = label;
}

constexpr int64_t kNoSlot = -1;
constexpr float kSlowestRate = 0.01f;
constexpr float kFastestRate = 0.5f;
constexpr float kVarianceFloor = 1e-8f;

__device__ float blend(float old, float target, float rate) {
  return (1.0f - rate) * old + rate * target;
}

/// Moves the horizon toward its clamped target: faster when the gap is large beside the variance.
///
/// Launch:    one thread.
/// Edges:     a target that is not positive changes nothing; a horizon that equals the sentinel is
///            replaced.
/// Reference: reference::horizon_update
__global__ void horizon_update(wc_horizon_update_args p) {
  const float target = p.signals[p.target_slot];
  if (!(target > 0.0f)) return;
  const float goal = clamp(target, p.low, p.high);
  float& horizon = p.signals[p.horizon_slot];
  if (horizon == p.sentinel) {
    horizon = goal;
    return;
  }
  float rate = kSlowestRate;
  if (p.variance_slot != kNoSlot) {
    const float gap_squared = (goal - horizon) * (goal - horizon);
    const float variance = at_least(p.signals[p.variance_slot], 0.0f);
    rate =
        clamp(gap_squared / (gap_squared + variance + kVarianceFloor), kSlowestRate, kFastestRate);
  }
  horizon = clamp(blend(horizon, goal, rate), p.low, p.high);
}

/// Blends sqrt(*squares / count) into *slot.
///
/// Launch:    one thread.
/// Edges:     a slot that holds 0 is replaced.
/// Reference: reference::rms_ema
__global__ void blend_rms(const float* squares, int64_t count, float alpha, float* slot) {
  const float rms = sqrtf(*squares / static_cast<float>(count));
  *slot = *slot == 0.0f ? rms : blend(*slot, rms, alpha);
}

constexpr bool is_slot(int64_t slot, int64_t slots) { return slot >= 0 && slot < slots; }

Validation validate(const wc_backtest_pnl_args& p) {
  return Validation()
      .tensors({p.probs, p.price_start, p.price_end}, {p.samples})
      .tensors({p.thresholds}, {p.sweeps})
      .tensors({p.pnl, p.traded}, {p.sweeps, p.samples});
}

void enqueue(Queue& queue, const wc_backtest_pnl_args& p) {
  const bool wide =
      p.samples % 4 == 0 && pack_aligned(p.probs, p.price_start, p.price_end, p.pnl, p.traded);
  const int64_t packs = p.samples / (wide ? 4 : 1);
  queue.launch(wide ? backtest_pnl<4> : backtest_pnl<1>,
               grid_for(packs * ceil_div(p.sweeps, kSweepsPerThread)), p, Divisor(packs));
}

Validation validate(const wc_sign_label_args& p) {
  return Validation()
      .require(is_slot(p.horizon_slot, p.slots))
      .tensors({p.bars}, {p.bar_count, kBarFields})
      .tensors({p.bar_index, p.labels}, {p.count})
      .tensors({p.signals}, {p.slots});
}

void enqueue(Queue& queue, const wc_sign_label_args& p) {
  queue.launch(sign_label, grid_for(p.count), p);
}

Validation validate(const wc_horizon_update_args& p) {
  return Validation()
      .require(is_slot(p.horizon_slot, p.slots) && is_slot(p.target_slot, p.slots))
      .require(p.variance_slot == kNoSlot || is_slot(p.variance_slot, p.slots))
      .require(p.horizon_slot != p.target_slot && p.variance_slot != p.horizon_slot &&
               p.variance_slot != p.target_slot)
      .require(p.low <= p.high)
      .tensors({p.signals}, {p.slots});
}

void enqueue(Queue& queue, const wc_horizon_update_args& p) {
  queue.launch(horizon_update, kOneThread, p);
}

Validation validate(const wc_rms_ema_args& p) {
  return Validation()
      .require(is_slot(p.slot, p.slots))
      .require(p.alpha >= 0.0f && p.alpha <= 1.0f)
      .tensors({p.x}, {p.rows, p.cols})
      .tensors({p.signals}, {p.slots});
}

void enqueue(Queue& queue, const wc_rms_ema_args& p) {
  const int64_t count = p.rows * p.cols;
  if (count == 0) return;
  auto* squares = queue.scratch<float>(1);
  enqueue_row_sum_squares(queue, p.x, squares, 1, count);
  queue.launch(blend_rms, kOneThread, squares, count, p.alpha, advance(p.signals, p.slot));
}

}  // namespace
}  // namespace warpcheck::kernels

WC_DEFINE_OPERATOR(backtest_pnl)
WC_DEFINE_OPERATOR(sign_label)
WC_DEFINE_OPERATOR(horizon_update)
WC_DEFINE_OPERATOR(rms_ema)
