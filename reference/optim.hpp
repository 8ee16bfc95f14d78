#pragma once

#include "warpcheck/matrix.hpp"

namespace warpcheck::reference {

template <typename S>
struct Adam {
  Adam(const S& lr, const S& beta1, const S& beta2, const S& epsilon, const S& grad_scale,
       Index step)
      : lr(lr),
        beta1(beta1),
        beta2(beta2),
        epsilon(epsilon),
        grad_scale(grad_scale),
        first_correction(1 - pow(beta1, S(step))),
        second_correction(1 - pow(beta2, S(step))) {}

  void update_moments(const S& grad, S& m, S& v) const {
    const S g = grad * grad_scale;
    m = blend(m, g, 1 - beta1);
    v = blend(v, g * g, 1 - beta2);
  }

  /// From the moments after their update.
  S updated(const S& param, const S& m, const S& v, const S& weight_decay) const {
    const S direction = (m / first_correction) / (sqrt(v / second_correction) + epsilon);
    // Without decay the parameter is no product, which leaves the subtraction a single rounding.
    const S decay = lr * weight_decay;
    return select(decay == 0, param, param * (1 - decay)) - lr * direction;
  }

  S lr, beta1, beta2, epsilon, grad_scale, first_correction, second_correction;
};

template <typename S>
S clipping_scale(const S& norm, const S& clip) {
  return select(clip > 0 && norm > clip, clip / norm, S(1));
}

/// `x` moved toward 0 by `distance`, without crossing it.
template <typename S>
S shrunk(const S& x, const S& distance) {
  return maximum(x - distance, S(0)) + minimum(x + distance, S(0));
}

}  // namespace warpcheck::reference
