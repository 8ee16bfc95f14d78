#pragma once

#include "reference/reduce.hpp"

namespace warpcheck::reference {

/// The signed confidence of a prediction.
template <typename S>
S confidence(const S& probability) {
  return float32_sum(probability, S(-0.5));
}

/// The profit of one trade, long if the confidence is positive and else short.
template <typename S>
S trade_pnl(const S& confidence, const S& price_start, const S& price_end, const S& cost) {
  const S move = price_end - price_start;
  return select(confidence > 0, move, -move) - cost;
}

/// The bar that `t` is compared with, or −1 if there is none.
inline Index bar_ahead(Index t, double horizon, Index bar_count) {
  if (std::isnan(horizon) || t < 0) return -1;
  const Index ahead = t + static_cast<Index>(std::nearbyint(clamp(horizon, 1.0, 240.0)));
  return ahead < bar_count ? ahead : -1;
}

inline constexpr Index kBarColumns = 6, kCloseColumn = 2;

/// The next horizon, for a positive target. `variance` may be null.
template <typename S>
S moved_horizon(const S& horizon, const S& target, const S* variance, const S& low, const S& high,
                const S& sentinel) {
  const S goal = clamp(target, low, high);
  S alpha(0.01);
  if (variance != nullptr) {
    const S gap = goal - horizon, square = gap * gap;
    alpha = clamp(square / (square + maximum(*variance, S(0)) + 1e-8), S(0.01), S(0.5));
  }
  return select(horizon == sentinel, goal, clamp(blend(horizon, goal, alpha), low, high));
}

template <typename S>
S rms_ema(const Matrix<S>& x, const S& count, const S& slot, const S& alpha) {
  const S rms = sqrt(sum_of_squares(x) / count);
  return select(slot == 0, rms, blend(slot, rms, alpha));
}

}  // namespace warpcheck::reference
